"""The calls that measure a table or its subsets: `profile`, `survey`, `compare`, and the paper's four measures."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
from typing import Any, Unpack

from gpucomplexity_backends import Cost, on_device

from ..data.class_splits import class_splits
from ..data.dataset import Dataset
from ..data.subsets import Bootstrap, DataSplit, RandomSubspace, SubsetMethod
from ..docstrings import documents_keywords
from ..engine import Job
from ..errors import InputError
from ..options import AdhKeywords, ClcKeywords, DistanceKeywords, MeasureKeywords, TaskKeywords
from ..results import Comparison, Profile, Survey
from .request import Request, checked_method, describe, run_survey

Measures = str | Iterable[str]


@documents_keywords(TaskKeywords)
@on_device
def profile(
    X: Any, y: Any, measures: Measures | None = None, *, baseline: bool = False, **options: Unpack[TaskKeywords]
) -> Profile:
    """Measure how hard a data set is to classify.

    Parameters
    ----------
    {X}
    {y}
    {measures}
    {baseline}
    {keywords}

    Returns
    -------
    Profile
        A mapping from each measure's name to its value. For most measures, higher is harder.

    See Also
    --------
    survey : The same on many subsets of the rows or features.
    hardness : A score for each row.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> p = profile(*load_wine(return_X_y=True), scale="none")
    >>> round(p["mst"], 3), p["adh"]
    (0.253, 1.0)
    """
    request = Request.of(X, y, measures, options, TaskKeywords)
    job = request.job(None)
    with request.runner(1, baseline) as runner:
        whole = run_survey(runner, job, "", baseline)
    request.warn_of_nan([whole])
    return _as_profile(whole)


def _as_profile(whole: Survey) -> Profile:
    """Convert a survey whose only subset is the whole table to a profile."""

    def numbers(arrays: Mapping[Any, Any]) -> dict[Any, float]:
        return {key: float(array[0]) for key, array in arrays.items()}

    per_class = {name: numbers(arrays) for name, arrays in whole.per_class.items()}
    return Profile(numbers(whole), whole.info, per_class, _as_profile(whole.baseline) if whole.baseline else None)


@documents_keywords(TaskKeywords)
@on_device
def survey(
    X: Any,
    y: Any,
    subsets: SubsetMethod | None = None,
    measures: Measures | None = None,
    *,
    baseline: bool = False,
    **options: Unpack[TaskKeywords],
) -> Survey:
    """Measure many subsets of a data set at once, such as those that the members of an ensemble would train on.

    The scaling is fitted once, on the whole table.

    Parameters
    ----------
    {X}
    {y}
    subsets : RandomSubspace, Bootstrap, DataSplit or Subsets, default=None
        How to draw the subsets. By default, 50 random subspaces of half the features.
    {measures}
    {baseline}
    {keywords}

    Returns
    -------
    Survey
        A mapping from each measure's name to an array with one value for each subset.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> s = survey(*load_wine(return_X_y=True), RandomSubspace(20, n_features=5))
    >>> s["mst"].shape, s.features.shape
    ((20,), (20, 5))
    """
    method = RandomSubspace() if subsets is None else checked_method("subsets", subsets)
    request = Request.of(X, y, measures, options, TaskKeywords)
    job = request.job(method)
    with request.runner(job.selection.count, baseline) as runner:
        result = run_survey(runner, job, repr(method), baseline)
    request.warn_of_nan([result])
    return result


@documents_keywords(TaskKeywords)
@on_device
def compare(
    X: Any,
    y: Any,
    methods: Mapping[str, SubsetMethod] | None = None,
    measures: Measures | None = None,
    *,
    problems: str = "as_given",
    baseline: bool = False,
    **options: Unpack[TaskKeywords],
) -> Comparison:
    """Run a survey for each way of drawing subsets, and for each split of the classes.

    Each survey is what `survey` gives for that problem's rows and labels alone.

    Parameters
    ----------
    {X}
    {y}
    methods : dict, default=None
        A name for each way of drawing subsets, such as ``{"bagging": Bootstrap(50)}``. By default, random subspaces,
        bootstrap samples and data splits, with about 50 subsets each.
    {measures}
    problems : {"as_given", "one_vs_rest", "pairs", "all"}, default="as_given"
        The classification problems to measure: the classes as they are, each class against the rest, each pair of
        classes, or all of these.
    {baseline}
    {keywords}

    Returns
    -------
    Comparison
        A mapping from (method, problem) to its `Survey`.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> c = compare(*load_wine(return_X_y=True), {"bagging": Bootstrap(5)}, "mst", problems="pairs")
    >>> list(c)
    [('bagging', '0 v 1'), ('bagging', '0 v 2'), ('bagging', '1 v 2')]
    """
    if methods is None:
        methods = {"subspace": RandomSubspace(), "bootstrap": Bootstrap(), "split": DataSplit(3, n_repeats=17)}
    if not isinstance(methods, Mapping) or not methods:
        raise InputError("methods must be a dict of names and subset methods, such as {'bagging': Bootstrap(50)}")
    methods = {str(name): checked_method(f"methods[{name!r}]", method) for name, method in methods.items()}
    request = Request.of(X, y, measures, options, TaskKeywords)
    splits_of = cache(partial(class_splits, problems=problems))
    splits = splits_of(request.dataset)

    def jobs(make: Callable[[str], Dataset]) -> Iterator[tuple[str, str, Job]]:
        """Yield each job with its method's name and its problem. One problem's table at a time is in memory."""
        for problem in splits:
            dataset = make(problem)
            for name, method in methods.items():
                try:
                    yield name, problem, request.job(method, dataset)
                except InputError as error:
                    raise InputError(f"{name} on {problem}: {error}") from None

    # A first pass refuses what cannot be done before any work starts, and estimates the whole call.
    n_subsets = 0
    costs = []
    for _, _, job in jobs(lambda problem: splits[problem]()):
        n_subsets += job.selection.count
        costs.append(job.seconds())
    del job  # which holds the last problem's table

    with request.runner(n_subsets, baseline) as runner:

        def table_of(problem: str) -> Dataset:
            """The problem's table, made from the host's copy of X if the GPU has failed."""
            return runner.attempt(request.dataset, lambda whole, _: splits_of(whole)[problem]())

        info = runner.on_table(request.dataset, partial(describe, settings=vars(request.settings)), Cost.total(costs))
        runner.keeps_backend = info.backend == "array_api"
        found = {
            (name, problem): run_survey(runner, job, repr(methods[name]), baseline)
            for name, problem, job in jobs(table_of)
        }
    request.warn_of_nan(found.values())
    used = {name for survey in found.values() for name in survey.info.backend.split(", ")}
    info = replace(info, backend=", ".join(sorted(used)))
    return Comparison({(name, problem): found[name, problem] for name in methods for problem in splits}, info)


def _value(name: str, X: Any, y: Any, options: Mapping[str, Any], taken: Any) -> float:
    """One measure of the whole table."""
    request = Request.of(X, y, name, options, taken)
    return float(request.values(request.job(None))[name][0, 0])


@documents_keywords(DistanceKeywords)
@on_device
def mst(X: Any, y: Any, **options: Unpack[DistanceKeywords]) -> float:
    """The length of the class boundary: edges of the minimum spanning tree that join different classes, per row.

    Parameters
    ----------
    {X}
    {y}
    {keywords}

    Returns
    -------
    float
        From 0 to 1; higher is harder.

    Examples
    --------
    >>> mst([[0], [1], [3], [7]], ["a", "a", "b", "b"])
    0.25
    """
    return _value("mst", X, y, options, DistanceKeywords)


@documents_keywords(AdhKeywords)
@on_device
def adh(X: Any, y: Any, **options: Unpack[AdhKeywords]) -> float:
    """The number of adherence subsets, which are patches of a single class, that cover the rows, per row.

    Parameters
    ----------
    {X}
    {y}
    {keywords}

    Returns
    -------
    float
        From 0 to 1; higher is harder. It is near 1 on most real data.

    Examples
    --------
    >>> adh([[0], [1], [30], [31]], ["a", "a", "b", "b"])
    0.5
    """
    return _value("adh", X, y, options, AdhKeywords)


@documents_keywords(MeasureKeywords)
@on_device
def mfe(X: Any, y: Any, **options: Unpack[MeasureKeywords]) -> float:
    """The share of rows in which two classes overlap on the best single feature, averaged over pairs of classes.

    Parameters
    ----------
    {X}
    {y}
    {keywords}

    Returns
    -------
    float
        From 0 to 1; higher is harder.

    Examples
    --------
    >>> mfe([[0], [2], [1], [3]], ["a", "a", "b", "b"])
    0.5
    """
    return _value("mfe", X, y, options, MeasureKeywords)


@documents_keywords(ClcKeywords)
@on_device
def clc(X: Any, y: Any, **options: Unpack[ClcKeywords]) -> float:
    """How mixed the clusters of k-means are: 1 minus the mean share of the majority class in a cluster.

    Parameters
    ----------
    {X}
    {y}
    {keywords}

    Returns
    -------
    float
        From 0 to 1; higher is harder.

    Examples
    --------
    >>> clc([[0], [1], [30], [31]], ["a", "a", "a", "b"])
    0.25
    """
    return _value("clc", X, y, options, ClcKeywords)
