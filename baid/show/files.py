"""Write files so that a failure leaves the old ones whole."""

import os
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path


def write(path: str | os.PathLike[str], content: bytes) -> None:
    write_all({path: content})


def write_all(contents: Mapping[str | os.PathLike[str], bytes]) -> None:
    """Nothing is replaced until every file has been written in full."""
    try:
        with ExitStack() as folders:
            drafts = {}
            for path, content in contents.items():
                if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
                    Path(path).write_bytes(content)
                    continue
                target = Path(path).resolve()
                folder = folders.enter_context(tempfile.TemporaryDirectory(dir=target.parent, prefix=".baid"))
                drafts[path] = draft = Path(folder, "draft")
                draft.write_bytes(content)
                with draft.open("ab") as file:
                    os.fsync(file.fileno())
                if target.is_file():  # a policy that was kept from other users stays so
                    draft.chmod(target.stat().st_mode)
            for path, draft in drafts.items():
                draft.replace(Path(path).resolve())
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
