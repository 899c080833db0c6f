"""The views of a table and their clusterings, fitted on whichever rows they are given."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpucomplexity_backends import Array, Backend, to_host, transposed

from ..options import Settings
from . import reducers
from .clusterers import Canonical, Mixture, fit_mixture, likeliest, nearest_centres, span_of
from .reducers import Chosen, Linear, Projected
from .scores import silhouettes

METHODS = ("k-means", "mixture")
CLUSTERS = range(2, 11)
"""The numbers of clusters that the silhouette chooses from."""

Reduction = Linear | Chosen | Projected


def fit_reductions(
    backend: Backend,
    points: Array,
    steps: np.ndarray,
    labels: np.ndarray | None,
    sizes: Mapping[str, int],
    seed: int,
    projection: Array,
    curves: bool = True,
) -> dict[str, Reduction]:
    """Each reduction of `points`, by the name of its view. `steps` are their `relative_steps` before scaling.

    `projection` is the `projected` view of the rows that `views_of` will be given. Its `curves` can be spared.
    """
    axes = reducers.principal_axes(backend, points)
    fitted: dict[str, Reduction] = {
        "pca": reducers.pca(axes, sizes.get("pca")),
        "ica": reducers.ica(backend, points, axes, steps, sizes.get("ica"), seed)[0],
        "projection": Projected(projection, reducers.projection_curves(backend, axes, seed) if curves else {}),
    }
    if labels is not None:
        fitted["tree"] = reducers.tree_selection(to_host(points), labels, sizes.get("tree"), seed)
    return fitted


def views_of(backend: Backend, points: Array, reductions: Mapping[str, Reduction]) -> dict[str, Array]:
    """The rows under each reduction, and as they are."""
    return {"original": points} | {
        name: fitted.view if isinstance(fitted, Projected) else fitted.transform(backend, points)
        for name, fitted in reductions.items()
    }


class _Models(NamedTuple):
    """k-means and the mixture, fitted with one number of clusters."""

    centres: Array
    mixture: Mixture
    labels: dict[str, np.ndarray]


@dataclass(frozen=True)
class Clusterings:
    """The clusterings of one view, by both methods and for each k, with their silhouettes."""

    span: Linear | None
    models: dict[int, _Models]
    silhouettes: dict[str, dict[int, float]]

    def labels(self, method: str, k: int) -> np.ndarray:
        return self.models[k].labels[method]

    def best(self, method: str) -> int:
        """The least k with the highest silhouette, rounding aside."""
        scores = self.silhouettes[method]
        values = np.nan_to_num(list(scores.values()), nan=-2)
        return list(scores)[int(np.argmax(values >= values.max() - 1e-12))]

    def memberships(self, backend: Backend, points: Array) -> list[np.ndarray]:
        """For each method at its best k, the one-hot clusters of any rows."""
        means, mixture = (self.best(method) for method in METHODS)
        inside = self.span.transform(backend, points) if self.span else points
        return [
            np.eye(means)[to_host(nearest_centres(backend, points, self.models[means].centres))],
            np.eye(mixture)[likeliest(backend, transposed(backend.xp, inside), self.models[mixture].mixture)],
        ]


def cluster(
    backend: Backend, points: Array, also: Iterable[int], settings: Settings, advance: Callable[[int], None]
) -> Clusterings:
    """Cluster one view for each k of CLUSTERS that its rows allow, and for each of `also`."""
    rows, span = Canonical(backend, points), span_of(backend, points)
    columns = transposed(backend.xp, span.transform(backend, points) if span else points)

    def fit(k: int) -> _Models:
        found = rows.kmeans(k, settings.n_init, settings.random_state)
        centres = span.transform(backend, found.centres) if span else found.centres
        mixture = fit_mixture(backend, columns, found.labels, centres)[0]
        labels = to_host(found.labels), likeliest(backend, columns, mixture)
        return _Models(found.centres, mixture, dict(zip(METHODS, labels)))

    scored = [k for k in CLUSTERS if k < points.shape[0]]
    ks = sorted({*scored, *also}, reverse=True)
    models = dict(zip(ks, backend.workers.map(fit, ks)))
    groupings = np.stack([models[k].labels[method] for method in METHODS for k in scored])
    scores = silhouettes(backend, points, groupings).reshape(len(METHODS), -1).tolist()
    advance(1)
    return Clusterings(span, models, {method: dict(zip(scored, line)) for method, line in zip(METHODS, scores)})


def cluster_all(
    backend: Backend,
    views: Mapping[str, Array],
    also: Iterable[int],
    settings: Settings,
    advance: Callable[[int], None],
) -> dict[str, Clusterings]:
    """`cluster` for every view, on the backend's threads."""
    found = backend.workers.map(lambda view: cluster(backend, view, also, settings, advance), list(views.values()))
    return dict(zip(views, found))
