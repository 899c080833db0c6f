"""The docstring entries of the parameters that several public calls share."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from .options import OPTIONS

Documented = TypeVar("Documented")

ARGUMENTS = {
    "X": (
        "array-like of shape (n_rows, n_features)",
        "The table: lists, an array or tensor (NumPy, CuPy, PyTorch), a SciPy sparse matrix, or a data frame (pandas, "
        "Polars, Arrow). It may hold categories and missing values. A frame's identifier columns are left out.",
    ),
    "y": (
        "array-like of shape (n_rows,)",
        "The class label of each row, of any type. Where the call takes `task`, it holds numbers for 'regression', "
        "and is an (n_rows, n_labels) matrix of 0 and 1 for 'multilabel'.",
    ),
    "measures": (
        "str or list of str, default=None",
        "Names of measures, or of the groups 'paper', 'lorena', 'regression' and 'all'. By default 'paper', or "
        "'regression' for that task. The command `gpucomplexity measures` lists them.",
    ),
    "baseline": (
        "bool, default=False",
        "Also measure the table with its labels shuffled, which shows the score of a table with nothing to learn.",
    ),
}
"""The type and the meaning of the other arguments that several calls share."""


@cache
def parameter_entry(name: str) -> str:
    """The numpydoc entry of a shared keyword or argument."""
    if name in ARGUMENTS:
        kind, meaning = ARGUMENTS[name]
    else:
        about = OPTIONS[name].metadata
        kind = about["kind"] or "{" + ", ".join(map(repr, about["choices"])) + "}"
        kind += f", default={OPTIONS[name].default!r}"
        meaning = f"{about['help']} {about['details']}"
    return f"{name} : {kind}\n" + textwrap.indent(textwrap.fill(meaning.strip(), width=100), "    ")


def documents_keywords(taken: Any = None) -> Callable[[Documented], Documented]:
    """A decorator that fills the shared parameters into the numpydoc docstring of a function or a class.

    `taken` is the TypedDict of the keywords that the call takes as ``**options``. Put the decorator outermost, and
    write placeholders on lines of their own in the section "Parameters":

    - ``{keywords}`` becomes an entry for each keyword in `taken` that the docstring does not describe itself.
    - ``{X}``, ``{y}``, or the name of any other key of `ARGUMENTS` or `OPTIONS`, becomes that one entry.

    >>> from gpucomplexity.options import _Task
    >>> @documents_keywords(_Task)
    ... def verb(y, **options):
    ...     '''Do something.
    ...
    ...     Parameters
    ...     ----------
    ...     {y}
    ...     {keywords}
    ...     '''
    >>> re.findall(r"^(\\w+) : ", verb.__doc__, re.MULTILINE)
    ['y', 'task']
    """

    def fill(documented: Documented) -> Documented:
        text = inspect.cleandoc(documented.__doc__ or "")  # there is none under python -OO
        parameters = re.split(r"^(?:Returns|Attributes)$", text, flags=re.MULTILINE)[0]
        described = re.findall(r"^\{?(\w+)(?:\}$| : )", parameters, re.MULTILINE)

        def entries(placeholder: re.Match[str]) -> str:
            if placeholder[1] != "keywords":
                return parameter_entry(placeholder[1])
            names = [name for name in OPTIONS if name in taken.__annotations__ and name not in described]
            return "\n".join(map(parameter_entry, names))

        documented.__doc__ = re.sub(r"^\{(\w+)\}$", entries, text, flags=re.MULTILINE)
        return documented

    return fill
