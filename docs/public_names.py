"""Every public name, for the reference and for the tests of the docstrings; and the Sphinx extension that lists them.

A name is public if a package has it in `__all__`, or if it is a class that a public name's annotations hand to users.
"""

import inspect
import re
import sys
import typing
from functools import cache, cached_property

from numpydoc.docscrape import NumpyDocString
from sphinx import addnodes
from sphinx.util.docutils import SphinxDirective

import baid
import baid.stackelberg

EXPORTED = {
    getattr(package, name): f"{package.__name__}.{name}"
    for package in (baid, baid.stackelberg)
    for name in package.__all__
}


def members(owner):
    """A class's public methods and properties, inherited ones first. Those marked `:meta private:` serve the engine."""
    found = {}
    for base in reversed(owner.__mro__) if inspect.isclass(owner) else ():
        if base.__module__.startswith("baid."):
            found |= {name: getattr(owner, name, None) for name in vars(base) if not name.startswith("_")}
    return {
        name: member
        for name, member in found.items()
        if inspect.isfunction(member) or inspect.ismethod(member) or is_property(member)
        if ":meta private:" not in (member.__doc__ or "")
    }


def is_property(member):
    return isinstance(member, property | cached_property)


def documented(thing, *sections):
    """The names that these sections of a docstring describe."""
    parsed = NumpyDocString(thing.__doc__ or "")
    entries = [entry for section in sections for entry in parsed[section] if entry.desc]
    return [name.strip(" *") for entry in entries for name in entry.name.split(",")]


def _classes(annotation, module):
    """The classes in an annotation, such as the two in `list[Switch]`."""
    if isinstance(annotation, str):
        annotation = eval(annotation, {thing.__name__: thing for thing in EXPORTED} | vars(sys.modules[module]))
    if inspect.isclass(origin := typing.get_origin(annotation) or annotation):
        yield origin
    for part in typing.get_args(annotation):
        if not isinstance(part, str):  # the values of a Literal
            yield from _classes(part, module)


def _handed_out(thing):
    """The classes that a function returns; or those of a class's items, attributes and methods' results."""
    if not inspect.isclass(thing):
        function = getattr(thing, "fget", None) or getattr(thing, "func", thing)
        yield from _classes(function.__annotations__.get("return"), function.__module__)
        return
    for member in members(thing).values():
        yield from _handed_out(member)
    for base in getattr(thing, "__orig_bases__", ()):
        yield from _classes(base, thing.__module__) if typing.get_args(base) else ()
    for name in documented(thing, "Attributes"):
        for base in thing.__mro__:
            yield from _classes(inspect.get_annotations(base).get(name), base.__module__)


ENGINE = "baid.compiling.", "baid.solving.", "baid.queries.", "baid.running."


@cache
def public():
    """Each public class and function, with its full name. The engine's records are described by what holds them."""
    found = {}

    def visit(thing):
        found[thing] = EXPORTED.get(thing, f"{thing.__module__}.{thing.__name__}")
        for other in _handed_out(thing):
            ours = other.__module__.startswith("baid.") and not other.__module__.startswith(ENGINE)
            if ours and other not in found and other not in EXPORTED:
                visit(other)

    for thing in sorted(EXPORTED, key=lambda thing: thing not in (baid.Diagram, baid.Solution)):
        visit(thing)
    return found


def only_returned(thing):
    """Whether users are handed this class and never call it, so that its arguments are no concern of theirs."""
    return thing not in EXPORTED or thing in (baid.Solution, baid.stackelberg.Attacker, baid.stackelberg.Plan)


def page(thing):
    if thing.__module__.startswith("baid.stackelberg."):
        return "stackelberg"
    answers = only_returned(thing) or thing in (baid.Estimate, baid.load)
    return "solution" if answers and not thing.__module__.startswith("baid.model.") else "diagram"


class PublicNames(SphinxDirective):
    """`.. public-names:: page` documents all that belongs on that page."""

    required_arguments = 1

    def run(self):
        lines = []
        for thing in sorted(public(), key=lambda thing: thing is not baid.Solution):
            if page(thing) == self.arguments[0]:
                module, _, name = public()[thing].rpartition(".")
                kind = "class" if inspect.isclass(thing) else "function"
                lines += [f".. currentmodule:: {module}", f".. auto{kind}:: {name}"]
                for name, member in members(thing).items():
                    lines.append(f"   .. auto{'property' if is_property(member) else 'method'}:: {name}")
        return self.parse_text_to_nodes("\n\n".join(lines))


def _link(app, what, name, thing, options, lines):
    """Link the public classes that a docstring names, in backticks or as a type. `--nitpicky` then checks each."""
    patrols = name.startswith("baid.stackelberg.")
    nearest_last = sorted(public(), key=lambda other: (page(other) == "stackelberg") == patrols)
    classes = {other.__name__: public()[other] for other in nearest_last if inspect.isclass(other)}
    named = rf"({'|'.join(classes)})(\.\w+|)"
    for i, (line, following) in enumerate(zip(lines, [*lines[1:], ""])):
        if not line.startswith((">>>", "...")):
            is_type = line[:1].strip() and following.startswith("    ")
            pattern = rf"\b{named}\b" if is_type else f"`{named}`"
            lines[i] = re.sub(pattern, lambda m: f":py:obj:`{m[1]}{m[2]} <{classes[m[1]]}{m[2]}>`", line)


def _hide_arguments(app, what, name, thing, options, signature, returns):
    return ("", None) if signature and inspect.isclass(thing) and only_returned(thing) else None


def _show_packages(app, document):
    """Write `baid.` before the names that are imported from there. The module of any other is no part of its name."""
    for signature in document.findall(addnodes.desc_signature):
        if f"{signature.get('module')}.{signature.get('fullname')}" in EXPORTED.values():
            title = next(signature.findall(addnodes.desc_name))
            signature.insert(signature.index(title), addnodes.desc_addname(text=f"{signature['module']}."))


def setup(app):
    app.add_directive("public-names", PublicNames)
    app.connect("autodoc-process-docstring", _link, priority=100)  # before numpydoc lays the sections out
    app.connect("autodoc-process-signature", _hide_arguments, priority=100)
    app.connect("doctree-read", _show_packages)
