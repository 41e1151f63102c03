"""XDSL, the format of GeNIe and SMILE."""

from collections import Counter
from graphlib import CycleError, TopologicalSorter
from xml.etree import ElementTree

import numpy as np

from baid.formats import naming, tidying
from baid.formats.markup import Element, add, serialised
from baid.formats.records import CHANCE, DECISION, UTILITY, Document, Record, numbers, positions, spelt, words_of
from baid.model.errors import listed

ROOT = "smile"
_KINDS = dict.fromkeys(("cpt", "deterministic", "noisymax"), CHANCE) | {"decision": DECISION}
_KINDS |= dict.fromkeys(("utility", "mau"), UTILITY)
_TABLES = {"cpt": "probabilities", "utility": "utilities"}


def read(root: Element) -> Document:
    genie = root.find("extensions/genie")
    title = root.get("id", "") if genie is None else genie.get("name", "")
    document = Document(title, original=root.findtext(f"properties/property[@id='{naming.PROPERTY}']", ""))
    labels = {node.get("id"): node.findtext("name", "").strip() for node in root.parts("extensions//node")}
    elements = root.part("nodes", "The file").parts("*")
    records = [document.add(_record(element, labels)) for element in elements]
    sums = {record.name: element for record, element in zip(records, elements) if element.tag == "mau"}
    # All the sizes are checked before any table is made.
    linked = [
        (record, element, document.link(record, _parents(element), element.place))
        for record, element in zip(records, elements)
        if record.name not in sums
    ]
    for record, element, shape in linked:
        if record.kind != DECISION:
            record.table = _table(document, record, element, shape)
    _weigh(document, sums)
    return document


def _record(element: Element, labels: dict[str | None, str]) -> Record:
    name = element.get("id", "")
    if element.tag not in _KINDS:
        raise element.place.fault(
            f"{name!r} is a node of the kind <{element.tag}>, which is not supported. Change it to a table in GeNIe."
        )
    if "dynamic" in element.attrib:
        raise element.place.fault(f"{name!r} is a dynamic node, which is not supported. Unroll the network in GeNIe.")
    # States that stand for intervals or points may have no ids.
    states = tuple(state.get("id") or f"State{i}" for i, state in enumerate(element.parts("state")))
    original = element.findtext(f"property[@id='{naming.PROPERTY}']", "")
    return Record(name, _KINDS[element.tag], states, label=labels.get(name, ""), original=original, place=element.place)


def _parents(element: Element) -> list[str]:
    return element.part("parents", repr(element.get("id"))).content.split() if element.parts("parents") else []


def _table(document: Document, record: Record, element: Element, shape: tuple[int, ...]) -> np.ndarray:
    name, subject = repr(record.name), f"The table of {record.name!r}"
    if element.tag in _TABLES:
        table = element.part(_TABLES[element.tag], name)
        return numbers(table.content, shape, table.place, subject)
    if element.tag == "noisymax":
        return _noisy_max(document, record, element, shape)
    results, position = element.part("resultingstates", name), {state: i for i, state in enumerate(record.states)}
    words = words_of(results.content, int(np.prod(shape[:-1])), results.place, subject, "states")
    if unknown := next((word for word in words if word not in position), None):
        raise results.place.fault(f"{subject} names the state {unknown!r}. Its states are {listed(record.states)}.")
    return 1.0 * (np.reshape([position[word] for word in words], (*shape[:-1], 1)) == np.arange(shape[-1]))


def _noisy_max(document: Document, record: Record, element: Element, shape: tuple[int, ...]) -> np.ndarray:
    """Each parent, and the leak, has an effect of its own, and the strongest prevails. The first state is strongest.

    The parameters hold a row for each state of each parent, in the order that the strengths give, and then the leak.
    """
    *sizes, count = shape
    name, ranks = repr(record.name), np.concatenate([np.arange(size) for size in [*sizes, 0]])
    parameters = element.part("parameters", name)
    rows = numbers(parameters.content, (len(ranks) + 1, count), parameters.place, f"The parameter list of {name}")
    rows = tidying.probabilities(rows, record, document, lambda row: f" in row {row[0] + 1} of its parameters")
    if not rows.any(1).all():
        raise parameters.place.fault(f"The parameter list of {name} has a row of zeros.")
    for strengths in element.parts("strengths"):
        ranks = numbers(strengths.content, ranks.shape, strengths.place, f"The strength list of {name}")
    tails = np.cumsum(rows[:, ::-1], 1)[:, ::-1]  # the chance of each state or a weaker one
    product, start = tails[-1], 0
    for parent, size in zip(record.parents, sizes):
        order = ranks[start : start + size]
        if sorted(order) != list(range(size)):
            raise element.place.fault(f"The strengths of {name} must list each state of {parent!r} once, from 0.")
        product = product[..., None, :] * tails[start + np.argsort(order)]
        start += size
    return np.maximum(-np.diff(product, append=0), 0)


def _weigh(document: Document, sums: dict[str, Element]) -> None:
    """Fold the weights of `mau` nodes, which may be nested, into the utilities. What no `mau` takes counts once."""
    terms = {name: _terms(document, name, element) for name, element in sums.items()}
    try:
        order = list(TopologicalSorter(terms).static_order())
    except CycleError as error:
        raise sums[error.args[1][0]].place.fault(f"The sums {listed(error.args[1][1:])} form a cycle.") from None
    weights: Counter[str] = Counter()
    for name in reversed(order):
        if name in terms:
            weights.update({term: weight * weights.get(name, 1) for term, weight in terms[name].items()})
    for name in sums:
        del document.records[name]
    scaled = [record for name, record in document.records.items() if weights.get(name, 1) != 1]
    for record in scaled:
        with np.errstate(all="ignore"):
            record.table = record.table * weights[record.name]
    if scaled:
        document.notes.append(f"The weights of {listed(sums)} were multiplied into {listed(r.name for r in scaled)}.")
    last = [name for name, r in document.records.items() if r.kind == UTILITY and name not in weights]
    last += [name for name in sums if name not in weights]
    if sums and len(last) > 1:
        document.notes.append(f"No one node sums all the utilities, so {listed(last)} were added up.")


def _terms(document: Document, name: str, element: Element) -> dict[str, float]:
    parents, place = _parents(element), element.place
    if element.parts("expression"):
        raise place.fault(f"{name!r} combines utilities by an expression, which is not supported. Use weights (ALU).")
    for parent in parents:
        if document.find(parent, place, repr(name)).kind != UTILITY:
            raise place.fault(f"{name!r} has weights that depend on {parent!r}, which is not supported.")
    found = element.part("weights", repr(name))
    terms = dict.fromkeys(parents, 0.0)
    for parent, weight in zip(parents, numbers(found.content, [len(parents)], place, f"The weight list of {name!r}")):
        terms[parent] += float(weight)
    return terms


def write(document: Document) -> bytes:
    document = naming.disguised(document, naming.identifier, naming.identifier, naming.text)
    root = ElementTree.Element(
        ROOT, version="1.0", id=naming.identifier(document.title or "Network"), numsamples="10000"
    )
    if document.original:
        add(add(root, "properties"), "property", document.original, id=naming.PROPERTY)
    nodes = add(root, "nodes")
    genie = add(add(root, "extensions"), "genie", version="1.0", app="baid", name=document.title)
    records = document.records
    utilities = tuple(name for name, record in records.items() if record.kind == UTILITY)
    if len(utilities) > 1:
        total = naming.spell([*records, "Total"], str)[-1]
        records = records | {
            total: Record(total, "mau", parents=utilities, table=np.ones(len(utilities)), label="Total")
        }
    for record, (x, y) in zip(records.values(), positions(records)):
        tag = "cpt" if record.kind == CHANCE else record.kind
        element = add(nodes, tag, id=record.name)
        for state in record.states:
            add(element, "state", id=str(state))
        if record.parents:
            add(element, "parents", " ".join(record.parents))
        if tag != DECISION:
            add(element, _TABLES.get(tag, "weights"), spelt(record.table))
        if record.original:
            add(element, "property", record.original, id=naming.PROPERTY)
        icon = add(genie, "node", id=record.name)
        add(icon, "name", record.label)
        add(icon, "interior", color="e5f6f7")
        add(icon, "outline", color="000080")
        add(icon, "font", color="000000", name="Arial", size="8")
        add(icon, "position", f"{x} {y} {x + 100} {y + 50}")
    return serialised(root)
