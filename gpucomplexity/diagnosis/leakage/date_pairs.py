"""Whether the time between two dates gives the target away, as that from a due date to a closing date does."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import combinations, islice

import numpy as np

from ..features import Features
from ..structure.times import date_in_parts, known_numbers
from .column import Column, source_name
from .rules import EXACT, linear, pruned_tree, unexplained
from .sets import sample_of, set_limit
from .target import LeakCandidate, Target

MAX_DATES = 12


def date_pair_suspect(target: Target, dropped: Collection[str]) -> LeakCandidate | None:
    """The columns of the two dates whose difference tells most. Neither has a column that is `dropped`."""
    features = target.problem.features
    dates = (
        (parts, seconds)
        for parts, seconds in _dates(features)
        if not any(source_name(features, part) in dropped for part in parts)
    )
    pairs = list(combinations(islice(dates, MAX_DATES), 2))
    if not pairs or not (sample := sample_of(target)).has_enough_observations:
        return None
    limit = set_limit(sample)
    shares = []
    for (_, start), (_, end) in pairs:
        between = Column("the time between", np.nan_to_num(end - start), np.isnan(end - start), is_category=False)
        shares.append(unexplained([between], sample, [pruned_tree, linear], limit))
    share = min(shares)
    if share > limit:
        return None
    columns = tuple(Column.of_feature(features, part) for parts, _ in pairs[shares.index(share)] for part in parts)
    return LeakCandidate(columns, "everywhere", sample, share, sample.is_numeric and share < EXACT)


def _dates(features: Features) -> Iterator[tuple[list[int], np.ndarray]]:
    """Each date's features and its (rows,) seconds, with NaN where it is missing."""
    if in_parts := date_in_parts(features):
        yield in_parts
    for name in features.table.dates:
        feature = features.names.index(name)
        yield [feature], known_numbers(features, feature)
