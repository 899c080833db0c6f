"""The classes that may be each row's true one, as the search for wrong labels holds them."""

from __future__ import annotations

from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from .groups import class_sums
from .shortlists import columns_of

N_RIVALS = 5


class Candidates(NamedTuple):
    """The meaning of the columns of some (rows, columns) arrays.

    Usually there is a column for each class. With shortlists, the first column is the row's label, the next are its
    likeliest rivals, and the last stands for all other classes.
    """

    n_columns: int
    classes: np.ndarray | None = None
    """(rows, columns - 1), with shortlists."""

    @classmethod
    def of_shortlists(cls, listed: np.ndarray, labels: np.ndarray, majority: np.ndarray | None = None) -> Self:
        """The `majority` label of a row's duplicates is a rival too, if the row has another."""
        order = np.argsort(listed[:, : N_RIVALS + 1] == labels[:, None], axis=1, kind="stable")
        classes = np.column_stack([labels, np.take_along_axis(listed, order[:, :N_RIVALS], axis=1)])
        if majority is not None:
            is_new = (classes != majority[:, None]).all(axis=1)
            classes[is_new, -1] = majority[is_new]
        return cls(N_RIVALS + 2, classes)

    def column_of(self, classes: np.ndarray) -> np.ndarray:
        """(rows,): where one class for each row stands; -1 stays -1."""
        return classes if self.classes is None else np.where(classes < 0, -1, columns_of(self.classes, classes))

    def likeliest(self, probabilities: np.ndarray) -> np.ndarray:
        """(rows,): the class with the greatest of these numbers, among those that have a column of their own."""
        if self.classes is None:
            return probabilities.argmax(axis=1)
        return self.classes[np.arange(len(probabilities)), probabilities[:, :-1].argmax(axis=1)]

    def gathered(self, listed: np.ndarray, probabilities: np.ndarray, unlisted_label: np.ndarray) -> np.ndarray:
        """(rows, columns) from (rows, listed + 1) probabilities. A label that is not listed has `unlisted_label`."""
        assert self.classes is not None
        every_row = np.arange(len(listed))
        found = np.zeros((len(listed), self.n_columns))
        for at, classes in enumerate(self.classes.T):
            column = columns_of(listed, classes)
            found[:, at] = np.where(
                column < listed.shape[1], probabilities[every_row, column], unlisted_label * (at == 0)
            )
        found[:, -1] = np.maximum(1 - found.sum(axis=1), 0)
        return found

    def counts(self, classes: np.ndarray, duplicate_set: np.ndarray) -> np.ndarray:
        """(rows, columns): how many of each row's duplicates, with itself, have each class. -1 counts for none."""
        if self.classes is None:
            indicators = (classes[:, None] == np.arange(self.n_columns)).astype(float)
            return class_sums(indicators, duplicate_set)[duplicate_set]
        stride = max(classes.max(), self.classes.max()) + 1
        keys = np.sort((duplicate_set * stride + classes)[classes >= 0])
        asked = (duplicate_set * stride + column for column in self.classes.T)
        own = np.column_stack([np.searchsorted(keys, each, "right") - np.searchsorted(keys, each) for each in asked])
        return np.column_stack([own, np.bincount(duplicate_set, classes >= 0)[duplicate_set] - own.sum(axis=1)])


def majority_class(classes: np.ndarray, duplicate_set: np.ndarray) -> np.ndarray:
    """(rows,): the commonest class among each row's duplicates; -1 counts for none, and is given if all have that."""
    pairs = pd.DataFrame({"set": duplicate_set, "class": classes})[classes >= 0]
    commonest = pairs.groupby(["set", "class"]).size().sort_values(kind="stable").index.to_frame()
    majority = np.full(duplicate_set.max() + 1, -1)
    majority[commonest["set"]] = commonest["class"]  # of repeated sets, the last one stays
    return majority[duplicate_set]
