"""Which rows to check, and what the checked ones say of all rows.

The rows stand in a random queue, in which doubtful ones tend to come early. Any start of that queue is a sample with
known chances (priority sampling: Duffield, Lund and Thorup). The queue depends only on the out-of-fold probabilities
and the seed. A later diagnosis can therefore tell the sample from rows that the user chose, with no record of either.
"""

from __future__ import annotations

import zlib
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.special import expit, logit

from ...errors import InputError
from ...options import whole_number
from ..probability_table import label_probabilities

if TYPE_CHECKING:
    from ..result import Diagnosis

DOUBT_RANGE = 0.05, 0.5
"""A row's weight is the root of its doubt, held in this range. No row is then over 3.2 times as likely as another."""
MIN_SAMPLE = 30
"""Fewer sampled rows give no rate, unless they are the whole table."""
MIN_FILLED = 0.8
"""The sample ends where fewer than this share of the queue's next rows are checked."""
USUAL_SAMPLE = 200


class Queue(NamedTuple):
    """Rows in the order in which they are sampled."""

    order: np.ndarray
    weight: np.ndarray
    """(rows,), in the rows' own order."""
    key: np.ndarray
    """(rows,): a uniform number over the weight, by which the rows are sorted."""

    @classmethod
    def of(cls, p_label: np.ndarray, position: np.ndarray, seed: int) -> Self:
        """`p_label` is each row's out-of-fold probability of its own label, and `position` its place in X."""
        rng = np.random.default_rng([seed, zlib.crc32(b"rows to check")])
        weight = np.sqrt(np.clip(1 - p_label.astype(float), *DOUBT_RANGE))
        key = rng.random(position.max() + 1)[position] / weight
        return cls(np.argsort(key), weight, key)

    def sample(self, is_checked: np.ndarray) -> Sample:
        """The start of the queue that is checked, but for a few blanks."""
        length = int(np.argmax(np.append(0, np.cumsum(is_checked[self.order] - MIN_FILLED))))
        rows = self.order[:length]
        next_key = self.key[self.order[length]] if length < len(self.order) else np.inf
        return Sample(rows, np.minimum(next_key * self.weight[rows], 1), is_checked[rows], len(self.order))


class Sample(NamedTuple):
    """The rows that were drawn from `n_rows`."""

    rows: np.ndarray
    chance: np.ndarray
    """Each one's chance to be drawn."""
    is_filled: np.ndarray
    """Which of them were checked."""
    n_rows: int

    @property
    def checked(self) -> np.ndarray:
        return self.rows[self.is_filled]

    @property
    def is_enough(self) -> bool:
        return len(self.checked) >= min(MIN_SAMPLE, self.n_rows)

    def share(self, expected: np.ndarray, found: np.ndarray) -> tuple[float, tuple[float, float]]:
        """The share of all rows that have some trait, and a 95 % interval for it.

        `found` is (rows,): 1 or 0 for a checked row, and NaN for the others. `expected` is a model's probability for
        each row, which must not have seen that row's answer. The model is shifted until it agrees with the sample
        (Wu and Sitter's model calibration). A good model narrows the interval, and a poor one brings no bias.
        """
        rows = self.checked
        chance = self.chance[self.is_filled]
        weight = (1 / chance - 1) / self.n_rows  # the share of the undrawn rows that each stands for
        fitted = _shifted(expected, rows, found[rows], weight + 1e-12)
        residual = found[rows] - fitted[rows]
        share = fitted.mean() + residual.sum() / self.n_rows

        # As in Agresti and Coull's interval, two more rows of each kind allow for what a small sample missed.
        margin = 1.96 * np.sqrt(np.sum((1 - chance) * (residual / chance / self.n_rows) ** 2) + 2 * weight.max() ** 2)
        middle = share + 2 * weight.mean() * (1 - 2 * share)
        # Blanks need not be like the other rows, so the interval holds whatever their answers would be.
        blank = fitted[self.rows[~self.is_filled]]
        blank_weight = 1 / self.chance[~self.is_filled] / self.n_rows
        low = min(middle - margin, share) - blank_weight @ blank
        high = max(middle + margin, share) + blank_weight @ (1 - blank)

        least = np.mean(found == 1)
        most = np.mean(found != 0)
        low, share, high = np.clip([low, share, high], least, most).tolist()
        return share, (low, high)


def _shifted(expected: np.ndarray, rows: np.ndarray, found: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The probabilities, moved on the logit scale so that their weighted sum over `rows` is that of `found`."""
    if found.min() == found.max():
        return np.full(len(expected), found[0])
    logits = logit(np.clip(expected.astype(float), 1e-4, 1 - 1e-4))
    shift = brentq(lambda shift: weight @ (expit(logits[rows] + shift) - found), -60, 60)
    return expit(logits + shift)


def sample_of(d: Diagnosis) -> tuple[np.ndarray, Queue, Sample]:
    """The positions in X of the rows that have a prediction; and among those, the queue and its checked start."""
    if "p_wrong" not in d.rows:
        raise InputError("a numeric target has no labels to check; see its suspects")
    if d.probabilities.empty:
        raise InputError("a diagnosis that release 0.2.0 saved cannot draw rows to check; run diagnose again")
    position = np.flatnonzero(d.rows["predicted"].notna())
    p_label = label_probabilities(d.probabilities, position, d.rows["label"].iloc[position].tolist())
    queue = Queue.of(p_label, position, d.info.settings["random_state"])
    return position, queue, queue.sample(_is_checked(d)[position])


def rows_to_check(d: Diagnosis, count: int) -> pd.DataFrame:
    """`Diagnosis.to_check`."""
    count = whole_number("count", count, least=1)
    position, queue, sample = sample_of(d)
    waiting = queue.order[~_is_checked(d)[position][queue.order]]
    n_sampled = max(count // 2, USUAL_SAMPLE - len(sample.checked)) if "checked_label" in d.rows else count
    rest = waiting[n_sampled:]
    likeliest = rest[np.argsort(-d.rows["p_wrong"].to_numpy()[position[rest]], kind="stable")]
    return d.rows.iloc[position[np.append(waiting[:n_sampled], likeliest)[:count]]]


def _is_checked(d: Diagnosis) -> np.ndarray:
    return d.rows["checked_label"].notna().to_numpy() if "checked_label" in d.rows else np.zeros(len(d.rows), bool)
