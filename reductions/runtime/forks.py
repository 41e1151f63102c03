"""Make copies of this process where that is safe, and see that they disturb nothing that they share with it."""

import gc
import os
import signal
import stat
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path


def can_fork() -> bool:
    """Whether this process has just one thread, and no socket or pipe from which a copy could take another's reply.

    A copy has none of the other threads, and would wait for ever for one of them, or on a lock that one held.
    """
    import multiprocessing

    if sys.platform != "linux" or len(sys._current_frames()) > 1 or multiprocessing.parent_process():
        return False
    try:
        if any(stat.S_ISSOCK(mode) or stat.S_ISFIFO(mode) for _, mode, _ in _readable()):
            return False
        names = _thread_names()
        if len(names) > 1 and len(set(names)) == 1:
            # OpenBLAS ends its threads before any fork, and starts them again when it needs them. They have no names,
            # but nor have those of HiGHS or OpenMP. A fork that does nothing shows whether any thread outlives it.
            with ExitStack() as copies, warnings.catch_warnings(action="ignore"):
                fork(lambda: None, copies)
            names = _thread_names()
    except OSError:  # a thread has just ended, or the system has no /proc or no room for a copy
        return False
    return len(names) == 1


def _thread_names() -> list[bytes]:
    return [path.read_bytes() for path in Path("/proc/self/task").glob("*/comm")]


def _readable() -> Iterator[tuple[int, int, int]]:
    """The descriptor, file mode and access mode of each file that is open for reading, but for the standard streams."""
    import fcntl

    standard = [os.fstat(descriptor) for descriptor in range(3)]
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):  # the descriptor of the listing is closed by now
            access, status = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE, os.fstat(descriptor)
            if access != os.O_WRONLY and not any(os.path.samestat(status, stream) for stream in standard):
                yield descriptor, status.st_mode, access


def fork(work: Callable[[], None], copies: ExitStack) -> None:
    """Do `work` in a copy of this process. The copy is killed, and waited for, when `copies` closes."""
    handled = [number for number in signal.valid_signals() if callable(signal.getsignal(number))]
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, ())
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, handled)  # Ctrl-C must not come before the copy is on record
        if copy := os.fork():
            copies.callback(_end, copy)
            return
        try:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            work()
        finally:
            os._exit(0)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _end(copy: int) -> None:
    with suppress(ProcessLookupError, ChildProcessError):  # the program may collect its children itself
        os.kill(copy, signal.SIGKILL)
        os.waitpid(copy, 0)


def detach(parent: int) -> None:
    """Prepare a copy for work. It gets its own position in each file that it reads, and ends if `parent` does."""

    def follow() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    gc.freeze()  # a collection would write to every inherited object, and so copy its page
    for descriptor, mode, access in list(_readable()):
        if stat.S_ISREG(mode) and access == os.O_RDONLY:
            own = os.open(f"/proc/self/fd/{descriptor}", os.O_RDONLY)
            os.lseek(own, os.lseek(descriptor, 0, os.SEEK_CUR), os.SEEK_SET)
            os.dup2(own, descriptor, os.get_inheritable(descriptor))
            os.close(own)
    threading.Thread(target=follow, daemon=True).start()
