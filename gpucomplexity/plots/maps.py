"""Where the hard rows lie."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize, to_rgba_array
from matplotlib.ticker import MaxNLocator
from scipy.sparse import csr_array, issparse

from gpucomplexity_backends import on_device, select_backend
from gpucomplexity_backends.quiet import ignoring

from ..api.hardness import GIVEN
from ..data.dataset import Dataset
from ..data.labels import label_names
from ..data.sparsity import on_host
from ..data.validation import check_dataset
from ..errors import DataWarning, InputError
from ..geometry.batch import NUMBER, Batch
from ..geometry.device_table import DeviceTable
from ..geometry.metric_batch import scale_under
from ..options import Settings, suggestion
from ..results import Info
from ..results.storage import plain
from . import style
from .style import COLOURS, INK, PALE

MAX_DOTS = 10_000
"""More rows than this hide each other, so they are averaged over the cells of a grid."""
CELLS = 120
SAMPLE = 5000
"""Rows from which the principal components are found."""
TITLES = dict(zip(GIVEN, ("class", "target", "labels of the row")))
HEAT = LinearSegmentedColormap.from_list("hardness", ["#ccd6e0", "#f2c14e", "#e2702b", "#b3202c", "#40091f"])


@on_device
def plot_hardness(hardness: pd.DataFrame, X: Any, figure: Any = None, *, column: str | None = None) -> Any:
    """Two maps of the rows, on the first two principal components: one by class or target, and one by hardness.

    Parameters
    ----------
    hardness : pandas.DataFrame
        What `hardness` returned. It may have been sorted or filtered.
    X : array-like of shape (n_rows, n_features)
        The table that `hardness` was given, or two columns of coordinates for its rows, which are drawn as they are.
    figure : Figure or SubFigure, default=None
        Where to draw; by default on a new figure.
    column : str, default=None
        Which of its scores gives the colour; by default the first, `kdn`, or for regression `s3`.

    Returns
    -------
    Figure
        The figure that was drawn on.

    Examples
    --------
    >>> import gpucomplexity as gcx
    >>> from matplotlib.figure import Figure
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> len(plot_hardness(gcx.hardness(X, y), X, Figure()).axes[1].collections[0].get_offsets())
    178
    """
    if not is_hardness(hardness):
        raise InputError(
            "hardness must be the table that `hardness` returned, with its attrs and its label, target or n_labels"
        )
    scores, given = score_columns(hardness), given_column(hardness)
    column = column or next(iter(scores), "kdn")
    if column not in scores:
        raise InputError(f"column is {column!r}; use one of {', '.join(scores)}{suggestion(str(column), scores)}")
    values, info = hardness[column].to_numpy(float, na_value=np.nan), info_of(hardness)
    scored = np.isfinite(values)
    if not scored.any():
        raise InputError(f"hardness has no row with a value of {column}, so there is nothing to draw")
    points, names = _coordinates(hardness.index, X, info)
    points, values = points[scored], values[scored]
    norm = Normalize(min(0, values.min()), values.max() if values.max() > 0 else 1)

    figure = style.canvas(figure, style.WIDTH, 5.0)
    left, right = figure.subplots(1, 2, sharex=True, sharey=True)
    if given == "label":
        codes, labels = pd.factorize(hardness["label"][scored])
        colours, entries = _class_colours(np.bincount(codes), list(labels), list(info.class_counts))
        shades, layers = colours[codes], _layers(colours[codes])
        style.legend(figure, entries)
    else:
        shades, layers = _number_colours(hardness[given][scored].to_numpy(float), left), np.zeros(len(values))
    if len(values) <= MAX_DOTS:
        heat, averaged = _dots(left, right, points, shades, layers, values, norm), ""
    else:
        heat, averaged = _cells(left, right, points, shades, values, norm), ", mean of the rows in each cell"
    for ax, title in ((left, TITLES[given]), (right, f"{column}{averaged}")):
        style.tidy(ax, None)
        ax.spines["left"].set(visible=True, color=PALE)
        ax.set_title(title, loc="left", size=11, weight="bold", color=INK, **style.LITERAL)
        ax.set_xlabel(style.short(names[0], 60))
    left.set_ylabel(style.short(names[1], 60))
    left.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    style.colour_scale(heat, right, shrink=0.7)
    return figure


def is_hardness(frame: Any) -> bool:
    return isinstance(frame, pd.DataFrame) and bool(given_column(frame)) and isinstance(frame.attrs.get("info"), dict)


def given_column(hardness: pd.DataFrame) -> str:
    """The column that says what each row was given, or ""."""
    return next((name for name in GIVEN if name in hardness), "")


def score_columns(hardness: pd.DataFrame) -> list[str]:
    """The columns that hold scores, rather than labels, targets, types or ranks; a regression's `s3` first."""
    names = [name for name, dtype in hardness.dtypes.items() if dtype.kind == "f" and "label" not in name]
    return sorted((name for name in names if name not in GIVEN), key=lambda name: name != "s3")


def info_of(hardness: pd.DataFrame) -> Info:
    return Info.from_dict(plain(hardness.attrs["info"]))


def _class_colours(counts: np.ndarray, labels: list[Any], order: list[Any]) -> tuple[np.ndarray, list[Any]]:
    """The largest classes get a colour each, in the order of the result's classes, and the rest are grey."""
    place = {label: at for at, label in enumerate(order)}
    largest = np.argsort(-counts, kind="stable")[: len(COLOURS)].tolist()
    named = dict(zip(sorted(largest, key=lambda code: place.get(labels[code], 0)), COLOURS))
    texts = label_names(labels)
    entries = [(texts[labels[code]], style.mark(colour)) for code, colour in named.items()]
    if rest := len(labels) - len(named):
        entries.append((f"{rest:,} more", style.mark(PALE)))
    return to_rgba_array([named.get(code, PALE) for code in range(len(labels))]), entries


def _number_colours(numbers: np.ndarray, ax: Axes) -> np.ndarray:
    """The colour of each number, with their scale beside `ax`. It ends at the outer percentiles, if those differ."""
    ends = np.quantile(numbers, [0.01, 0.99], method="nearest")
    scale = ScalarMappable(Normalize(*(ends if ends[0] < ends[1] else (numbers.min(), numbers.max()))), "viridis")
    style.colour_scale(scale, ax, "", shrink=0.7)
    return scale.to_rgba(numbers)


def _layers(shades: np.ndarray) -> np.ndarray:
    """Small classes go on top, and those of like size share a layer."""
    _, colour, counts = np.unique(shades, axis=0, return_inverse=True, return_counts=True)
    return np.log2(counts.max() / counts).astype(int)[colour.ravel()]


def _dots(
    left: Axes,
    right: Axes,
    points: np.ndarray,
    shades: np.ndarray,
    layers: np.ndarray,
    values: np.ndarray,
    norm: Normalize,
) -> Any:
    """Two scatter plots. On the left each layer is drawn in a mixed order, and on the right hard rows go on top."""
    size = float(np.clip(12_000 / len(points), 4, 34))
    look: dict[str, Any] = {"s": size, "edgecolors": "white", "linewidths": size / 70, "rasterized": len(points) > 500}
    mixed, rising = np.random.default_rng(0).permutation(len(points)), np.argsort(values, kind="stable")
    mixed = mixed[np.argsort(layers[mixed], kind="stable")]
    left.scatter(points[mixed, 0], points[mixed, 1], c=shades[mixed], **look)
    return right.scatter(points[rising, 0], points[rising, 1], c=values[rising], cmap=HEAT, norm=norm, **look)


def _cells(left: Axes, right: Axes, points: np.ndarray, shades: np.ndarray, values: np.ndarray, norm: Normalize) -> Any:
    """Two grids, with the mean colour and the mean score of each cell's rows. Far outliers count at the edge."""
    lower, upper = np.quantile(points, [0.001, 0.999], axis=0)
    room = np.where(upper > lower, (upper - lower) / 4, np.inf)
    points = np.clip(points, lower - room, upper + room)
    low, high = points.min(axis=0), points.max(axis=0)
    high = np.where(high > low, high, low + 1)
    x, y = np.minimum(((points - low) / (high - low) * CELLS).astype(np.int64), CELLS - 1).T
    cells = y * CELLS + x
    counts = np.bincount(cells, minlength=CELLS**2)
    totals = np.stack([np.bincount(cells, weights, CELLS**2) for weights in (*shades.T, values)], axis=1)
    means = (totals / np.maximum(counts, 1)[:, None]).reshape(CELLS, CELLS, 5)
    frame: dict[str, Any] = {"extent": (low[0], high[0], low[1], high[1]), "origin": "lower", "aspect": "auto"}
    left.imshow(np.clip(means[..., :4], 0, 1), interpolation="nearest", **frame)
    scores = np.where(counts.reshape(CELLS, CELLS) > 0, means[..., 4], np.nan)
    return right.imshow(scores, cmap=HEAT, norm=norm, interpolation="nearest", **frame)


def _coordinates(index: pd.Index, X: Any, info: Info) -> tuple[np.ndarray, list[str]]:
    """Two coordinates for each row of `index`, and the names of the axes."""
    shape = getattr(X, "shape", None) or np.shape(X)
    width = shape[1] if len(shape) == 2 else 1
    used = list(range(width)) if width <= 2 else list(info.feature_names)
    if max(used) >= width:
        raise InputError(f"X has {width} columns; pass the table that `hardness` was given, or two coordinates")
    if width == 2 and len(info.feature_names) == 1:
        used = list(info.feature_names)
    with ignoring(DataWarning):  # `hardness` has given them
        drop, compact = sorted({*range(width)} - {*used}), issparse(X) and len(used) > 2
        data = check_dataset(X, None, keep=used, drop=drop, need_target=False, compact=compact, every_row=True)
    positions = _positions(index, data, info)
    values = on_host(data.values)
    if len(used) == 1:
        return np.column_stack([values[positions, 0], positions]), [data.feature_names[0], "row"]
    if len(used) == 2:
        return values[positions], list(data.feature_names)
    points, shares = _principal(replace(data, values=values), info.settings)
    names = [f"principal component {at}, {share:.0%} of the variance" for at, share in enumerate(shares, start=1)]
    return points[positions], names


def _positions(index: pd.Index, data: Dataset, info: Info) -> np.ndarray:
    """Where in X the rows of the hardness table are. The index of any other table than its own may mean other rows."""
    whole = pd.RangeIndex(len(data.rows)) if data.index is None else data.index
    if whole.equals(index):
        return np.arange(len(index))
    if index.nlevels > whole.nlevels:
        raise InputError("hardness has a table for each label; pass one of them, as in hardness.loc[label]")
    is_own = whole.is_unique and set(data.feature_names) <= set(info.feature_names.values())
    if not is_own or ((positions := whole.get_indexer(index)) < 0).any():
        raise InputError(
            "the rows of hardness cannot be matched to those of X; pass the table that `hardness` was given, with an "
            "index without repeats, or a DataFrame with the same index as hardness, in the same order"
        )
    return positions


def _principal(data: Dataset, settings: dict[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    """Every row on the first two components of a sample, scaled as for the distances, and their shares of variance."""
    from sklearn.decomposition import PCA
    from sklearn.preprocessing import normalize

    table, n = DeviceTable(data, select_backend("numpy" if data.is_sparse else "array_api")), len(data.rows)
    scale = scale_under(settings.get("metric") or "euclidean", settings["scale"])

    def scaled(rows: np.ndarray) -> Any:
        if data.is_sparse:
            return _scaled_sparse(table, data.values[rows], scale)
        batch = Batch(table, Settings(scale=settings["scale"]), rows=rows[None])
        if scale == "unit":
            return normalize(batch.columns("none", True)[0].T)
        # A mismatch of categories shows in two indicators, and adds 1 to a squared distance.
        return batch.columns(scale, True)[0].T * np.where(batch.layout()[1] == NUMBER, 1, 0.5**0.5)

    with np.errstate(invalid="ignore"):  # equal rows have no variance to share
        pca = PCA(2, svd_solver="arpack" if data.is_sparse else "randomized", random_state=0).fit(
            scaled(np.random.default_rng(0).permutation(n)[:SAMPLE])
        )
    points = [pca.transform(scaled(rows)) for rows in np.array_split(np.arange(n), -(-n // SAMPLE))]
    return np.concatenate(points), np.nan_to_num(pca.explained_variance_ratio_)


def _scaled_sparse(table: DeviceTable, matrix: Any, scale: str) -> Any:
    """CSR rows as they are scaled for the distances, less the scaled zero, which moves no component."""
    from sklearn.preprocessing import normalize

    if scale in ("unit", "none"):
        return normalize(matrix) if scale == "unit" else matrix
    cells = table.scaling(scale).apply(table.backend, matrix.data[:, None] * [1, 0], matrix.indices)
    return csr_array((cells[:, 0] - cells[:, 1], matrix.indices, matrix.indptr), matrix.shape)
