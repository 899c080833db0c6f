"""The study's stages, from the public call to its tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from gpucomplexity_backends import Array, Backend, on_device, to_host
from gpucomplexity_backends.properties import cached_property
from gpucomplexity_backends.workers import usable_cores

from ..api import profile
from ..api.request import describe
from ..data.dataset import Dataset
from ..data.validation import check_dataset
from ..docstrings import documents_keywords
from ..engine.runner import Progress, Runner
from ..errors import InputError
from ..geometry.device_table import DeviceTable
from ..measures import resolve, words
from ..options import Resources, Settings, sort_keywords
from . import network
from .clusterers import refuse_large_mixture
from .plan import MIN_ROWS, VIEWS, checked_dimensions, checked_stages, refuse_beyond, refuse_others
from .precision import relative_steps
from .reducers import Chosen, Linear, Projected, mean_of, projected, projection_size
from .result import CURVES, ReductionStudy
from .scores import KEYWORDS, rand_indices, silhouette_seconds
from .table import points_of, refilled, refuse_extremes, width_of
from .views import CLUSTERS, METHODS, Reduction, cluster_all, fit_reductions, views_of

if TYPE_CHECKING:
    import pandas as pd

RULES = {"original": "", "pca": "95 % of variance", "ica": "elbow", "projection": "half", "tree": "elbow"}
STEPS = {"reduction": 0, "clustering": len(VIEWS), "network": 2 * len(VIEWS) + 2, "complexity": len(VIEWS)}
"""How many steps of the progress bar each stage takes."""


@documents_keywords()
@on_device
def reduction_study(
    X: Any,
    y: Any = None,
    *,
    dimensions: Mapping[str, int] | None = None,
    stages: str | Iterable[str] | None = None,
    classifier: Any = None,
    measures: str | Iterable[str] = "paper",
    scale: str = "standard",
    **options: Any,
) -> ReductionStudy:
    """Reduce a table in four ways, and see what each view keeps of its clusters and its classes.

    Parameters
    ----------
    {X}
    y : array-like of shape (n_rows,), default=None
        The class labels. Without them there is no tree selection, network or complexity.
    dimensions : dict, default=None
        The number of columns of any of the views "pca", "ica", "projection" and "tree". The others choose their own.
    stages : str or list of str, default=None
        Any of "reduction", "clustering", "network" and "complexity"; by default all that can run.
    classifier : scikit-learn classifier, default=None
        To use instead of the network of 15 logistic units. It is cloned.
    measures : str or list of str, default="paper"
        What the stage "complexity" measures on each view.
    scale : {"standard", "auto", "minmax", "none"}, default="standard"
        How numeric columns are scaled before they are reduced. Categories become indicator columns, which are not.
    metric : {"euclidean", "manhattan", "gower", "cosine"}, default=None
        The distance for the stage "complexity". Clusters and silhouettes are always Euclidean.
    n_init : int, default=10
        The runs of every k-means, of which the best is kept.
    {random_state}
    {epsilon}
    {growth}
    {n_clusters}
    {k}
    {graph}
    {transitivity}
    {edge_weights}
    {categorical}
    {missing}
    {keep}
    {drop}
    {backend}
    {n_jobs}
    {memory_limit}
    {progress}

    Returns
    -------
    ReductionStudy
        The tables of each stage.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> study = reduction_study(*load_iris(return_X_y=True), stages="clustering", dimensions={"ica": 3})
    >>> study.dimensions["pca"], int(study.tables["Clusters"].loc[("pca", "k-means"), "k"])
    (2, 2)
    """
    refuse_others(
        options, [*KEYWORDS, "progress", *(name for name in vars(Settings()) if name not in ("per_class", "task"))]
    )
    cleaning, settings, resources = sort_keywords(options | {"scale": scale or "standard"})
    labelled, names = y is not None, tuple(words(measures))  # as given, since a group may leave some out
    resolve(names, "classification")
    stages = checked_stages(stages, labelled)
    dataset = check_dataset(X, y, need_target=labelled, task=None, **vars(cleaning))
    shape = n, width = len(dataset.rows), width_of(dataset)
    if n < MIN_ROWS:
        raise InputError(f"X has {n} of the {MIN_ROWS} rows that a study needs at least", argument="X")
    sizes = checked_dimensions(dimensions, shape, labelled)
    projection_size(width, sizes.get("projection"))
    clusters = sum(stage in stages for stage in ("clustering", "network"))
    if clusters:
        most = max(min(CLUSTERS[-1], n), len(dataset.classes) * ("clustering" in stages))
        refuse_large_mixture(most, shape, "reduce X first, or leave out the stages 'clustering' and 'network'")
    train = test = np.zeros(0, np.int64)
    if "network" in stages:
        classifier = network.checked_classifier(classifier, settings.random_state)
        train, test = network.split(dataset.labels, settings.random_state)

    used = " ".join(repr(classifier).split()) if "network" in stages else None
    recorded = vars(settings) | {"stages": list(stages), "dimensions": sizes, "classifier": used}

    def work(dataset: Dataset, backend: Backend) -> ReductionStudy:
        study = _Study(backend, dataset, sizes, settings, resources, runner.progress, X, train)
        tables = {"Views": study.overview()}
        if "reduction" in stages:
            tables |= study.curves(dataset.schema.coordinate_names())
        if "clustering" in stages:
            tables |= study.clustering()
        if "network" in stages:
            tables["Network"] = study.network(classifier, test)
        if "complexity" in stages:
            tables["Complexity"] = study.complexity(names)
            if "network" in stages:
                tables["Complexity"] = tables["Complexity"].join(tables["Network"][["inputs", "test loss"]])
        return ReductionStudy(tables, describe(DeviceTable(dataset, backend), recorded), dataset.rows[test])

    seconds = 1e-6 * n * width + clusters * (3 * silhouette_seconds(n, width) + 4e-5 * n * (width + 10))
    with Runner(resources, sum(STEPS[stage] for stage in stages)) as runner:
        return runner.attempt(dataset, work, seconds)


@dataclass(frozen=True)
class _Study:
    """One study on one backend. Each method makes the tables of a stage, from views that are fitted once."""

    backend: Backend
    dataset: Dataset
    sizes: dict[str, int]
    settings: Settings
    resources: Resources
    progress: Progress
    X: Any
    train: np.ndarray
    """The network's training rows; none without that stage."""

    @cached_property
    def points(self) -> Array:
        points = points_of(self.backend, self.dataset, self.settings.scale)
        refuse_extremes(self.backend, points, "use scale='standard'")
        if bool(self.backend.xp.all(points == points[:1, :])):
            raise InputError("all rows of X are the same; a study needs a feature that varies")
        return points

    @cached_property
    def network_points(self) -> tuple[Array, Array, np.ndarray]:
        """All rows, filled and scaled by the training rows alone; those rows; and their `relative_steps`."""
        backend, dataset = self.backend, refilled(self.dataset, self.X, self.train)
        points, unscaled = (points_of(backend, dataset, scale, self.train) for scale in (self.settings.scale, "none"))
        refuse_extremes(backend, points, "correct the outlying rows, or leave out the stage 'network'")
        known, unscaled = (backend.xp.take(rows, backend.asarray(self.train), axis=0) for rows in (points, unscaled))
        return points, known, relative_steps(backend, unscaled)

    @cached_property
    def projections(self) -> list[Array]:
        """The random projection of `points`, and of the network's."""
        tables = [(self.points, self.points), *([self.network_points[:2]] if len(self.train) else [])]
        centred = [points - mean_of(self.backend, known) for points, known in tables]
        return projected(self.backend, centred, self.sizes.get("projection"), self.settings.random_state)

    @cached_property
    def reductions(self) -> dict[str, Reduction]:
        labels, seed = self.dataset.labels if self.dataset.classes else None, self.settings.random_state
        steps = relative_steps(self.backend, points_of(self.backend, self.dataset, "none"))
        return fit_reductions(self.backend, self.points, steps, labels, self.sizes, seed, self.projections[0])

    @cached_property
    def views(self) -> dict[str, Array]:
        views = views_of(self.backend, self.points, self.reductions)
        refuse_beyond("dimensions['ica']", self.sizes.get("ica"), views["ica"].shape[1])
        return views

    def overview(self) -> pd.DataFrame:
        xp, rows = self.backend.xp, []
        for name, view in self.views.items():
            fitted, error = self.reductions.get(name), 0.0
            if isinstance(fitted, Linear):
                error = float(xp.mean((self.points - fitted.mean - view @ fitted.mixing) ** 2))
            elif isinstance(fitted, Projected):  # by Pythagoras
                share = view.shape[1] / self.points.shape[1]
                whole = float(xp.mean((self.points - mean_of(self.backend, self.points)) ** 2))
                error = max(0.0, whole - share * float(xp.mean(view**2))) * (share < 1)
            elif fitted is not None:
                error = fitted.curves["error"][fitted.size - 1]
            rule = "given" if name in self.sizes else RULES[name]
            rows.append({"view": name, "dimensions": view.shape[1], "chosen by": rule, "error": error})
        return _table(rows, "view")

    def curves(self, names: list[str]) -> dict[str, pd.DataFrame]:
        tables = {}
        for view, fitted in self.reductions.items():
            named = {"feature": [names[at] for at in fitted.ranking]} if isinstance(fitted, Chosen) else {}
            ks = np.arange(1, len(next(iter(fitted.curves.values()))) + 1)
            tables[CURVES[view]] = _table({"k": ks, **named, **fitted.curves}, "k")
        return tables

    def clustering(self) -> dict[str, pd.DataFrame]:
        classes = [len(self.dataset.classes)] if self.dataset.classes else []
        found = cluster_all(self.backend, self.views, classes, self.settings, self.progress.advance)
        curves, rows = [], []
        for view, clusterings in found.items():
            for method in METHODS:
                key, scores, k = (
                    {"view": view, "method": method},
                    clusterings.silhouettes[method],
                    clusterings.best(method),
                )
                curves.append(key | {f"k={k}": score for k, score in scores.items()})
                row: dict[str, Any] = key | {"k": k, "silhouette": scores[k]}
                against = {"labels": (clusterings.labels(method, *classes), self.dataset.labels)} if classes else {}
                original = found["original"]
                against["original"] = clusterings.labels(method, k), original.labels(method, original.best(method))
                for name, pair in against.items():
                    row[f"Rand v {name}"], row[f"adjusted v {name}"] = rand_indices(*pair)
                rows.append(row)
        return {"Silhouettes": _table(curves, "view", "method"), "Clusters": _table(rows, "view", "method")}

    def network(self, classifier: Any, test: np.ndarray) -> pd.DataFrame:
        backend, settings, labels, train = self.backend, self.settings, self.dataset.labels, self.train
        (points, known, steps), seed = self.network_points, settings.random_state
        fitted = fit_reductions(backend, known, steps, labels[train], self.sizes, seed, self.projections[1], False)
        views = views_of(backend, points, fitted)
        inputs = network.inputs_of(backend, views, backend.asarray(train), settings, self.progress.advance)
        scores, cores = {}, self.resources.n_jobs or usable_cores()
        targets = network.targets(self.dataset.classes, labels)
        for name, found in network.evaluate_all(classifier, inputs, targets, (train, test), cores):
            scores[name] = found
            self.progress.advance(1)
        return _table([{"view": name, **scores[name]} for name in inputs], "view")

    def complexity(self, measures: tuple[str, ...]) -> pd.DataFrame:
        """The profile of each view as it is. Scaled again, a minor component would weigh as much as a major one."""
        options: dict[str, Any] = vars(self.settings) | vars(self.resources) | {"scale": "none", "progress": False}
        rows = []
        for name, view in self.views.items():
            values = to_host(view) if isinstance(self.dataset.values, np.ndarray) else view
            rows.append({"view": name, **profile(values, self.dataset.labels, measures, **options)})
            self.progress.advance(1)
        return _table(rows, "view")


def _table(content: Any, *index: str) -> pd.DataFrame:
    import pandas as pd

    return pd.DataFrame(content).set_index(list(index))
