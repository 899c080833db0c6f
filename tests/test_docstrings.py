"""Each public name documents each of its parameters and fields."""

import ast
import dataclasses
import inspect
import re
import runpy
import typing
from pathlib import Path
from types import SimpleNamespace

import pytest
from sklearn.base import BaseEstimator

import gpucomplexity as gcx
from gpucomplexity import options
from support.samples import sample

docs = SimpleNamespace(**runpy.run_path(str(Path(__file__).resolve().parents[1] / "docs/docstrings.py")))
PUBLIC = docs.public_names()
METHODS = {method.__qualname__: method for each in PUBLIC.values() for method in docs.methods(each).values()}
EVERYTHING = PUBLIC | METHODS
FUNCTIONS = [name for name, each in PUBLIC.items() if inspect.isfunction(each)]
CLASSES = [name for name in PUBLIC if name not in FUNCTIONS]


def documented(public, *titles):
    """The type of each name that these sections explain."""
    found = [entry for title in titles for entry in docs.entries(docs.sections(public).get(title, ""))]
    assert [entry.name for entry in found if not (entry.kind and entry.meaning)] == []
    return {name.strip("* "): entry.kind for entry in found for name in entry.name.split(",")}


def is_result(public):
    """Whether it is a class that only the library makes, and whose fields are attributes rather than parameters."""
    return dataclasses.is_dataclass(public) and "Parameters" not in docs.sections(public)


def defaults_of(public):
    """Each parameter's default, including the keywords that `**options` stands for."""
    if inspect.isclass(public) and not inspect.isfunction(public.__init__):
        return {}
    defaults = {}
    for parameter in inspect.signature(public).parameters.values():
        if match := re.fullmatch(r"Unpack\[(\w+)\]", str(parameter.annotation)):
            keywords = typing.get_type_hints(inspect.unwrap(public).__globals__[match[1]])
            defaults |= {name: options.OPTIONS[name].default for name in keywords if name not in defaults}
        elif parameter.name != "self":
            defaults[parameter.name] = parameter.default
    return defaults


@pytest.mark.parametrize("name", [name for name in EVERYTHING if not is_result(EVERYTHING[name])])
def test_each_parameter_has_its_type_default_and_meaning(name):
    found, defaults = documented(EVERYTHING[name], "Parameters"), defaults_of(EVERYTHING[name])
    if name in ("silhouette", "reduction_study"):  # their options are a list, not a TypedDict
        del defaults["options"]
        defaults |= {key: options.OPTIONS[key].default for key in found.keys() - defaults.keys()}
    assert docs.sections(EVERYTHING[name])[""]
    assert found.keys() == defaults.keys()
    for parameter, default in defaults.items():
        if default is not inspect.Parameter.empty:
            assert ast.literal_eval(found[parameter].rpartition("default=")[2]) == default, parameter


@pytest.mark.parametrize("name", ["silhouette", "reduction_study"])
def test_the_study_documents_just_the_keywords_that_it_takes(name):
    def is_taken(keyword):
        with pytest.raises((TypeError, gcx.InputError)) as refusal:
            PUBLIC[name]([], [], **{keyword: options.OPTIONS[keyword].default})
        return refusal.type is not TypeError

    assert documented(PUBLIC[name], "Parameters").keys() & options.OPTIONS.keys() == set(
        filter(is_taken, options.OPTIONS)
    )


@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_function_says_what_it_returns(name):
    returned = docs.entries(docs.sections(PUBLIC[name])["Returns"])
    assert returned
    assert all(entry.meaning for entry in returned)


@pytest.mark.parametrize("name", [name for name in CLASSES if dataclasses.is_dataclass(PUBLIC[name])])
def test_each_field_has_its_type_and_meaning(name):
    public = PUBLIC[name]
    fields = {field.name for field in dataclasses.fields(public) if not field.name.startswith("_")}
    if public.__base__ in PUBLIC.values():  # which explains the fields that it hands down
        fields -= documented(public.__base__, "Attributes").keys()
    found = documented(public, "Attributes", "Parameters").keys()
    assert fields <= found <= fields | set(dir(public))


@pytest.mark.parametrize("name", [name for name in CLASSES if issubclass(PUBLIC[name], BaseEstimator)])
def test_each_fitted_attribute_has_its_type_and_meaning(name):
    X, y = sample("plain", 30, 3)
    frame = pytest.importorskip("pandas").DataFrame(X, columns=list("abc"))
    fitted = PUBLIC[name]().fit(frame, y)
    attributes = {each for each in dir(fitted) if re.fullmatch("[a-z].*_", each)} - {"cleaning_"}
    assert documented(PUBLIC[name], "Attributes").keys() == attributes


@pytest.mark.parametrize("name", EVERYTHING)
def test_a_docstring_is_filled_in_and_points_to_no_file_that_the_wheel_lacks(name):
    assert not re.search(r"^\s*\{\w+\}$|\.md\b|\bdocs/", inspect.getdoc(EVERYTHING[name]), re.MULTILINE)
