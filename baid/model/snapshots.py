"""The rules of a solution, kept as they were when it was solved.

Most questions call rules long after `solve`, when the variables that they read may hold something else. So `solve`
itself calls the user's functions, and then puts copies in their place. What cannot be copied is watched instead,
and a question is refused if that has changed. Whatever changes while rules are being called, such as a cache or a
count of calls, is theirs, and is not held against them.
"""

import sys
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from operator import is_
from types import FunctionType
from typing import Any, TypeVar

from baid.model.copies import Copier, alike, checksum, mend_scipy_copies, with_fields
from baid.model.errors import ModelError
from baid.model.loops import LateBinding
from baid.model.nodes import Belief, Conduct, Decision, Node
from baid.model.references import Kind, Reference, Survey, is_flat
from baid.model.rules import Rule

Records = TypeVar("Records")

_ABSENT = object()
_GROWING, _TALLIES = (dict, list, set, deque), (Counter, list, set, deque)
_HOLDING = ("rule", "attacker", "others", "allowed", "conduct", "ways", "parts")  # the fields that can hold rules


class Snapshot:
    """Copies of all that the rules read, so that a later change to a variable cannot alter a solution.

    `hold` rules before they are called, `take` the snapshot after that, and ask questions while `unchanged`.
    """

    def __init__(self, earlier: "Snapshot | None" = None) -> None:
        self._earlier = earlier
        self._held: dict[Any, Any] = {}  # from each of the user's records to the one that stands for it
        self._rules: dict[Rule, Any] = {}  # from each of the user's rules to the record that states it
        self._states: list[Any] = list(earlier._states) if earlier else []  # which must stay the objects that they are
        self._own: dict[tuple[int, Any], Any] = earlier._own if earlier else {}  # the parts that rules change
        self.survey, self._sums = Survey(()), dict[int, int | None]()
        self._watched: Collection[Reference] = ()
        self._busy = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Snapshot, ()  # a worker gets the copies, and has nothing to watch

    def hold(self, records: Records) -> Records:
        """Nodes, beliefs or rules, in dicts and tuples, with rules that this snapshot will keep."""
        mend_scipy_copies()
        reused: list[Rule] = []
        held = self._hold(records, None, reused)
        if self._earlier and reused:
            shared = self._earlier.survey.below(rule.function for rule in reused).values()
            self._earlier._check(shared, "and the scenario reads it too, so it could mean either value")
        self._look()
        late = LateBinding()
        for rule, record in self._rules.items():
            if name := late.variable(self._functions(rule), rule.origin):
                subject = getattr(record, "name", None) or getattr(record, "decision", None)
                own = name if name.isidentifier() else "value"
                raise ModelError(
                    f"{f'The rule of {subject!r}' if subject else 'A rule'} reads {name!r}, which a loop has changed "
                    "since the function was made, so it would see only the last value. Give each function its own "
                    f"value as a default, as in lambda ..., {own}={name}: ...",
                    getattr(record, "where", None),
                )
        return held

    def _functions(self, rule: Rule) -> Iterator[FunctionType]:
        """The user's functions that a rule reaches. Each that lies in data is given for one rule only."""
        yield from rule.origin.values
        for key, found in self.survey.below([rule.function], self._visited).items():
            self._visited.add(key)
            if (
                found.kind is Kind.OPEN
                and isinstance(found.thing, FunctionType)
                and found.thing not in rule.origin.values
            ):
                yield found.thing

    def _hold(self, value: Any, record: Any, reused: list[Rule]) -> Any:
        """The value itself, if it holds no rule to keep."""
        if isinstance(value, tuple | Mapping):
            old = list(value.values() if isinstance(value, Mapping) else value)
            new = old if is_flat(old) else [self._hold(part, record, reused) for part in old]
            if all(map(is_, old, new)):
                return value
            return dict(zip(value, new)) if isinstance(value, Mapping) else tuple(new)
        if not isinstance(value, Rule | Node | Belief | Conduct) or value in self._held:
            return self._held.get(value, value) if isinstance(value, Rule | Node | Belief | Conduct) else value
        earlier = self._earlier._held if self._earlier else {}
        if not isinstance(value, Rule):
            listed = value.options if isinstance(value, Decision) else getattr(value, "states", None)
            self._pin(listed if isinstance(listed, tuple) else ())
            fields = {name: part for name, part in vars(value).items() if name in _HOLDING}
            held = self._hold(fields, value, reused)
            made = earlier.get(value) or (value if held is fields else with_fields(value, **held))
        elif value in earlier:
            made = earlier[value]
            reused.append(value)
        elif value.snapshot or not (value.is_function or hasattr(value.function, "kwds")):
            made = value
        else:
            self._rules[value] = record
            called = partial(value.function) if value.is_function else None
            made = with_fields(value, called=called, snapshot=self, origin=type(value.origin)())
        self._held[value] = made
        return made

    def _pin(self, states: Collection[Any]) -> None:
        self._states += () if is_flat(states) else states

    def _look(self) -> None:
        packages = {rule.origin.package for rule in self._rules} - {"baid"}  # of which only the examples are users
        self.survey = Survey([*(rule.function for rule in self._rules), *self._states], packages)
        self._sums = {key: checksum(found.thing) for key, found in self.survey.found.items() if _summed(found)}
        self._visited = set[int]()

    def take(self, states: Iterable[Collection[Any]] = ()) -> None:
        """Put copies in the place of the functions. `states` are the values of the finite nodes."""
        pinned = len(self._states)
        for some in states:
            self._pin(some)
        if self._learn(self.survey.found.values()) or len(self._states) > pinned:
            self._look()
        survey, failed = self.survey, list[Any]()
        while True:
            shared = [found.thing for found in survey.found.values() if found.kind is Kind.SHARED]
            watched = survey.below([*self._states, *shared, *failed, *self._importable(failed)])
            copier = Copier(survey, [*watched, *self._tallies()])
            copies = [copier(rule.function) for rule in self._rules]
            if not copier.failed:
                break
            failed += copier.failed
        self._watched = [found for key, found in watched.items() if found.parts or key in self._sums]
        for rule, function in zip(self._rules, copies):
            held = self._held[rule]
            object.__setattr__(held, "function", function)
            if held.called:
                held.called.__setstate__((function, (), {}, None))

    def _tallies(self) -> Iterator[int]:
        """The ids of the logs and counts that only rules write to. They are not copied, so that they keep counting."""
        for key, found in self.survey.found.items() if self._own else ():
            labels = found.parts or [None]
            if isinstance(found.thing, _TALLIES) and all(self._is_own(found, label) for label in labels):
                yield key

    def _importable(self, failed: list[Any]) -> Iterator[FunctionType]:
        """The functions that a worker must import, since a copy would hold a resource that cannot be sent to it."""
        found = self.survey.found
        stuck = {*map(id, failed), *(key for key in found if found[key].kind is Kind.RESOURCE)}
        for function in (one.thing for one in found.values() if stuck and isinstance(one.thing, FunctionType)):
            module = sys.modules.get(function.__module__) if function.__module__ != "__main__" else None
            named = getattr(module, function.__qualname__, None) is function
            if named and not stuck.isdisjoint(self.survey.below([function])):
                yield function

    def beside(self, records: Records) -> Records:
        """Records for a question about the solution. Its own rules stay as they were, and others as they are now."""
        snapshot = Snapshot(self)
        held = snapshot.hold(records)
        snapshot.take()
        return held

    @contextmanager
    def unchanged(self) -> Iterator[None]:
        """Rules may be called inside this, unless something that they still share with the user has changed."""
        if self._busy or not self._watched:
            yield
            return
        self._check(self._watched, "and a rule reads it in a way that cannot be copied")
        self._busy = True
        try:
            yield
        finally:
            self._busy = False
            self._learn(self._watched)

    def _check(self, references: Iterable[Reference], why: str) -> None:
        for found, label in self._changes(references):
            raise ModelError(
                f"{found.path(label)} has changed since the diagram was solved, {why}. Solve again, or put it back."
            )

    def _learn(self, references: Iterable[Reference]) -> bool:
        """Take whatever has changed for the rules' own doing, and say whether anything had."""
        changes = list(self._changes(references, every=True))
        for found, label in changes:
            self._own[id(found.thing), label] = found.thing
        return bool(changes)

    def _changes(self, references: Iterable[Reference], every: bool = False) -> Iterator[tuple[Reference, Any]]:
        """Each thing that has changed, with the label of the part, or with None if the whole has."""
        for found in references:
            key, old = id(found.thing), found.parts
            if key in self._sums:
                labels: list[Any] = [None] * (checksum(found.thing) != self._sums[key])
            elif found.kind in (Kind.OPEN, Kind.SHARED):
                new = self.survey.look(found.thing)[1]
                if len(old) == len(new) and all(map(is_, old.values(), new.values())) and old.keys() == new.keys():
                    continue
                labels = [label for label, part in old.items() if not alike(part, new.get(label, _ABSENT))]
                added, keyed = [label for label in new if label not in old], isinstance(found.thing, dict)
                labels += added * every
                # New keys may be those of a cache that another solution has filled.
                if isinstance(found.thing, _GROWING) and (every or not (keyed and self.survey.stores_items)):
                    labels += [None] * bool(added)
            else:
                continue
            yield from ((found, label) for label in labels if every or not self._is_own(found, label))

    def _is_own(self, found: Reference, label: Any) -> bool:
        """A dict that the rules add to may hold settings too, so there each key counts alone."""
        whole = (id(found.thing), None) in self._own and not isinstance(found.thing, dict)
        return whole or (id(found.thing), label) in self._own


def _summed(found: Reference) -> bool:
    """Whether it is a table of values. Other objects of libraries keep caches, which would pass for changes."""
    return found.kind is Kind.DATA and any(hasattr(type(found.thing), name) for name in ("__array__", "append", "add"))
