"""Joining pandas frames side by side without a copy of the widest."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pandas as pd

MAX_INSERTED = 50
"""pandas warns of a fragmented frame at 100 blocks."""


def side_by_side(frames: Sequence[pd.DataFrame], order: Iterable[str]) -> pd.DataFrame:
    """The columns of frames with one index and distinct names, in this `order`, which may name others too.

    pandas 2 copies when it joins frames or reorders columns, but not when it inserts one. So a few columns are inserted
    into the widest frame.
    """
    owner = {name: frame for frame in frames for name in frame.columns}
    names = [name for name in order if name in owner]
    widest = max(frames, key=lambda frame: frame.shape[1])
    is_in_order = list(widest.columns) == [name for name in names if owner[name] is widest]
    if not is_in_order or len(names) - widest.shape[1] > MAX_INSERTED:
        return pd.concat(frames, axis=1)[names]
    joined = widest.copy(deep=False)
    for at, name in enumerate(names):
        if owner[name] is not widest:
            joined.insert(at, name, owner[name][name])
    return joined
