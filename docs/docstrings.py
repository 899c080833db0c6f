"""The public names, their numpydoc docstrings, and the reference that `generate.py` makes of them."""

import inspect
import re
import textwrap
from typing import NamedTuple

import gpucomplexity as gcx
from gpucomplexity.docstrings import ARGUMENTS, parameter_entry
from gpucomplexity.options import OPTIONS
from gpucomplexity.results import Info
from gpucomplexity_backends.selector import BackendInfo

MODULES = (gcx, gcx.study, gcx.plots, gcx.datasets)
RETURNED = {"Info": Info, "BackendInfo": BackendInfo}
"""Classes that users are given, but have no need to import."""
INTERNAL_METHODS = {"draw", "from_dict", "heading", "left_out_columns", "remarks", "table", "to_dict"}
"""Methods that only other parts of the library call."""


class Entry(NamedTuple):
    """A parameter, an attribute or a return value."""

    name: str
    kind: str
    meaning: str


def public_names():
    """Each public function and class, under the shortest name by which it can be reached from `gpucomplexity`."""
    found = {}
    for module in MODULES:
        prefix = "" if module is gcx else module.__name__.removeprefix("gpucomplexity.") + "."
        for name in module.__all__:
            public = getattr(module, name)
            if callable(public) and public not in found.values():
                found[prefix + name] = public
        if module is gcx:
            found |= RETURNED
    return found


def methods(public):
    """A class's public methods, without those that it inherits from other libraries."""
    members = inspect.getmembers(public, inspect.isfunction) if inspect.isclass(public) else []
    return {
        name: method
        for name, method in members
        if not name.startswith("_") and name not in INTERNAL_METHODS and method.__module__.startswith("gpucomplexity")
    }


def sections(documented):
    """The text of each section of a docstring, by title. The summary has the title ""."""
    parts = re.split(r"^([A-Z][A-Za-z ]+)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)
    return {title: text.strip("\n") for title, text in zip(["", *parts[1::2]], parts[::2])}


def entries(section):
    """The entries of a section such as "Parameters": each is a line ``name : type`` and an indented meaning."""
    found = []
    for block in filter(None, re.split(r"\n(?=\S)", section)):
        head, _, meaning = block.partition("\n")
        name, _, kind = head.partition(" : ")
        found.append(Entry(name, kind, textwrap.dedent(meaning).strip()))
    return found


def markdown(text):
    return text.replace("``", "`")


def bullet(entry):
    head = f"- `{entry.name}`" + (f" ({markdown(entry.kind)})" if entry.kind else "")
    return head + (":\n" + textwrap.indent(markdown(entry.meaning), "  ") if entry.meaning else "")


def call(name, function):
    """A signature without its annotations."""
    parameters = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in parameters if each.name != "self"]
    return f"{name}{inspect.Signature(bare)}"


def described(name, public, shared):
    """The Markdown for one name. The `shared` entries are only named."""
    blocks = [f"### {name}"]
    parts = sections(public)
    if inspect.isfunction(public) or "Parameters" in parts:
        blocks.append(f"`{call(name, public)}`")
    blocks.append(markdown(parts.pop("")))
    for title, text in parts.items():
        blocks.append(f"**{title}**")
        if title == "Examples":
            blocks.append(f"```pycon\n{text}\n```")
        elif title in ("Notes", "References"):
            blocks.append(markdown(text))
        else:
            bullets = [bullet(entry) for entry in entries(text) if entry not in shared]
            if names := [f"`{entry.name}`" for entry in entries(text) if entry in shared]:
                bullets.append(f"- [Shared](#shared-parameters): {', '.join(names)}")
            blocks.append("\n".join(bullets))
    if found := methods(public):
        summaries = {name: sections(method)[""].split("\n\n")[0] for name, method in found.items()}
        blocks.append("**Methods**")
        blocks.append("\n".join(bullet(Entry(call(name, found[name]), "", summaries[name])) for name in found))
    return "\n\n".join(blocks)


def chapter(name, public):
    if "." in name:
        return f"gpucomplexity.{name.split('.')[0]}"
    return "Functions" if inspect.isfunction(public) else "Classes"


def reference():
    shared = [entry for name in [*ARGUMENTS, *OPTIONS] for entry in entries(parameter_entry(name))]
    names = public_names()
    chapters = {"Functions": [], "Classes": []}
    for name in sorted(names):
        chapters.setdefault(chapter(name, names[name]), []).append(name)

    def link(name):
        """GitHub numbers a heading that differs from an earlier one only in case, as `Profile` does from `profile`."""
        number = "-1" if name != name.lower() and name.lower() in names else ""
        return f"[{name.split('.')[-1]}](#{name.lower().replace('.', '')}{number})"

    blocks = ["\n".join(f"- {title}: {', '.join(map(link, members))}" for title, members in chapters.items())]
    blocks += ["## Shared parameters", "\n".join(map(bullet, shared))]
    for title, members in chapters.items():
        blocks += [f"## {title}", *(described(name, names[name], shared) for name in members)]
    return "\n" + "\n\n".join(blocks) + "\n\n"
