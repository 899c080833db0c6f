"""Which rows and columns go, and which labels change."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from ...data.validation.names import counted, listed, shown
from ...errors import InputError
from ..dates import PARTS
from ..probability_table import label_probabilities

if TYPE_CHECKING:
    from ..result import Diagnosis

SUSPECTS = ("keep", "drop", "relabel")
DATE_PARTS = tuple(f" ({part})" for part in PARTS)


class Changes(NamedTuple):
    """Rows are positions in X."""

    kept: np.ndarray
    """The rows that stay, ascending."""
    label_from: np.ndarray
    """For each of those, a row whose given label it gets. A new label is then spelled and typed as the others are."""
    leaks: list[str]
    """The names of the columns that go."""
    told: list[str]
    """A sentence for each change to the rows."""

    def sentences(self, dropped: list[str]) -> list[str]:
        """All that was changed. `dropped` are the names of the leaking columns that the table had."""
        if not dropped:
            return self.told
        they, give, leak = ("it", "gives", "a leak") if len(dropped) == 1 else ("they", "give", "leaks")
        return [
            *self.told,
            f"Dropped {listed(dropped, len(dropped))}, which {give} the target away. If {they} will be known when you "
            f"predict, that is an honest rule and not {leak}; leaks=False drops no column.",
        ]


def planned_changes(
    d: Diagnosis, *, duplicates: bool, synthetic: bool, leaks: bool, checked: bool, suspects: str
) -> Changes:
    """The keywords are those of `Diagnosis.clean`. A diagnosis from an earlier release may lack some columns."""
    rows = d.rows.reset_index(drop=True)
    _check_keywords(rows, suspects, duplicates=duplicates, synthetic=synthetic, leaks=leaks, checked=checked)
    given, classes = pd.factorize(rows["label" if "label" in rows else "target"])
    label = given.copy()
    is_checked = np.zeros(len(rows), bool)
    is_kept = np.ones(len(rows), bool)
    told = []
    if checked and "checked_label" in rows:
        is_checked = rows["checked_label"].notna().to_numpy()
        label[is_checked] = classes.get_indexer(rows["checked_label"][is_checked])
    if synthetic and "synthetic" in rows and rows["synthetic"].any():
        is_kept = ~rows["synthetic"].to_numpy()
        told.append(f"Dropped {counted(int((~is_kept).sum()), 'interpolated row')}.")
    if duplicates and "duplicate_of" in rows:
        surplus, sentence = _surplus_duplicates(d, rows[is_kept], label[is_kept], is_checked[is_kept])
        is_kept[surplus] = False
        told += [sentence] if len(surplus) else []
        sets = _sets(rows)
        is_checked = is_checked | np.isin(sets, sets[is_checked])
    if n_corrected := int((is_kept & (label != given)).sum()):
        told.append(f"Gave {counted(n_corrected, 'row')} the label that was checked.")
    is_suspect = rows["suspect"].to_numpy() & is_kept & ~is_checked
    if suspects == "drop" and is_suspect.any():
        is_kept &= ~is_suspect
        told.append(f"Dropped {counted(int(is_suspect.sum()), 'suspect')}.")
    if suspects == "relabel":
        label[is_suspect] = classes.get_indexer(rows["suggested_label"][is_suspect])
        if n_relabelled := int((is_suspect & (label != given)).sum()):
            told.append(f"Gave {counted(n_relabelled, 'suspect')} the suggested label.")
    kept = np.flatnonzero(is_kept)
    codes, first_row = np.unique(given, return_index=True)
    label_from = np.where(label == given, np.arange(len(rows)), first_row[np.searchsorted(codes, label)])
    return Changes(kept, label_from[kept], _leaking_columns(d) if leaks else [], told)


def _check_keywords(rows: pd.DataFrame, suspects: str, **steps: bool) -> None:
    for name, value in steps.items():
        if not isinstance(value, bool | np.bool_):
            raise InputError(f"{name} is {shown(value)}; it must be True or False")
    if not isinstance(suspects, str) or suspects not in SUSPECTS:
        raise InputError(f"suspects is {shown(suspects)}; use one of {', '.join(SUSPECTS)}")
    if suspects == "relabel" and "label" not in rows:
        raise InputError("suspects='relabel' needs classes; a numeric target's suspects can be kept or dropped")


def _sets(rows: pd.DataFrame) -> np.ndarray:
    """For rows that are indexed by position: the first row of each one's set of duplicates, or itself."""
    first = rows["duplicate_of"].to_numpy(np.int64, na_value=-1)
    return np.where(first < 0, rows.index, first)


def _first_equal_rows(d: Diagnosis) -> np.ndarray:
    """The position of the first row at no distance from each row, which may be itself."""
    own = np.arange(len(d.rows))
    nearest = d.rows["nearest"].to_numpy(np.int64, na_value=-1)
    return np.where(d.rows["distance"] == 0, np.minimum(own, nearest), own)


def _surplus_duplicates(
    d: Diagnosis, rows: pd.DataFrame, label: np.ndarray, is_checked: np.ndarray
) -> tuple[np.ndarray, str]:
    """All but one row of each set of duplicates, and a sentence on them.

    The row that stays is the first with the median target, or with the winning label. Checked labels outvote the
    others, and the model's probabilities break a tie.
    """
    table = pd.DataFrame({"set": _sets(rows)}, rows.index)
    if "label" in rows:
        table = table.assign(value=label, is_checked=is_checked, chance=_chance_of_label(d, rows))
        alike = table.groupby(["set", "value"])
        merits = [alike["chance"].transform("mean"), alike["chance"].transform("size")]
        merits.append(alike["is_checked"].transform("sum"))
        how = "their labels differed, and the vote settled which stays"
    else:
        table["value"] = rows["target"]
        by_set = table.groupby("set")["value"]
        merits = [-(by_set.rank() - (by_set.transform("size") + 1) / 2).abs()]
        how = "their targets differed, and a row with the median stays"
    ranked = table.iloc[np.lexsort([-merit.to_numpy(float) for merit in merits])]  # the last key counts most
    surplus = ranked.index[ranked["set"].duplicated()].to_numpy()
    sentence = f"Dropped {counted(len(surplus), 'duplicate')}."
    equal_to = _first_equal_rows(d)
    stays = ranked.index.to_series().groupby(ranked["set"]).transform("first")
    if n_near := int((equal_to[stays.index] != equal_to[stays]).sum()):
        sentence += (
            f" Of those, {n_near:,} {'is' if n_near == 1 else 'are'} near the row that stays and not equal to it; "
            "duplicates=False keeps all duplicates."
        )
    if n_contested := int((table.groupby("set")["value"].nunique() > 1).sum()):
        sentence += f" In {counted(n_contested, 'set')} {how}."
    return surplus, sentence


def _chance_of_label(d: Diagnosis, rows: pd.DataFrame) -> np.ndarray:
    """The out-of-fold probability of each row's given label, or 0 if there is none."""
    if d.probabilities.empty:
        return np.zeros(len(rows))
    return np.nan_to_num(label_probabilities(d.probabilities, rows.index.to_numpy(), rows["label"].tolist()))


def _leaking_columns(d: Diagnosis) -> list[str]:
    """The features that leak or repeat one that does, and the leaking columns that are no features."""
    features = d.features
    leaks = features["leaks"]
    if "copy_of" in features:
        leaks = leaks | features["copy_of"].isin(features.index[leaks])
    names = features.index[leaks].tolist()
    dates_parts = {name for name in names if name.rpartition(" (")[0] in names and name.endswith(DATE_PARTS)}
    return [name for name in names if name not in dates_parts] + list(d.left_out_leaks)
