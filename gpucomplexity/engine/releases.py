"""What has changed between releases, so that an earlier release's checkpoint yields every value that is still valid."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from gpucomplexity_backends import Backend

from ..data.dataset import Dataset
from ..data.validation.cells import marks_among
from ..geometry.device_table import DeviceTable
from ..geometry.scaling import DENOISED
from ..measures.registry import DECLARED
from ..options import Settings
from .job import Job

Release = tuple[int, ...]

REDEFINED: dict[str, Release] = {}
"""For each measure whose values have ever changed, the latest release in which they did."""
AUTO_SCALE: Release = (0, 2, 0)
"""The release that made "auto" the default scale in place of "minmax", and changed how frames are cleaned."""
FILLED_EMPTY_ROWS: Release = (0, 2, 0)
"""The last release that filled empty rows, took a declared NA for missing, and scaled a list's parts apart."""


def release_of(version: Any) -> Release:
    """(0, 2, 1) for "0.2.1" or "0.2.1rc1"."""
    return tuple(map(int, re.findall(r"[0-9]{1,9}", str(version))[:3]))


def in_todays_terms(record: dict[str, Any], call: dict[str, Any]) -> dict[str, Any]:
    """An earlier release's record of a job, as this release would have written it if the call was the same.

    Keywords that came later have their defaults, a group of measures may have grown, and the default scale has moved.
    """
    settings = vars(Settings()) | record["settings"]
    scales = settings["scale"], call["settings"]["scale"]
    if release_of(record["release"]) < AUTO_SCALE and scales == ("minmax", "auto"):
        settings["scale"] = "auto"
    record = record | {"settings": settings}
    if record["measures"] and all(name in call["measures"] for name in record["measures"]):
        total = record["total"] // len(record["measures"]) * len(call["measures"])
        record |= {"measures": call["measures"], "total": total}
    return record


def may_be_cleaned_otherwise(release: Release, dataset: Dataset) -> bool:
    """Whether `release` may have cleaned the same input into a different table. It never did for complete numbers."""
    schema = dataset.schema
    is_plain = len(schema.columns) == len(schema.names) and not (schema.categories or schema.decimal_commas)
    if release < AUTO_SCALE and (schema.has_booleans or not is_plain):
        return True
    has_lost_rows = len(dataset.rows) < dataset.input_shape[0]
    has_declared_marks = any(map(marks_among, [dataset.classes, *schema.categories.values()]))
    return release <= FILLED_EMPTY_ROWS and (has_lost_rows or has_declared_marks or bool(dataset.vectors))


def outdated(release: Release, job: Job, backend: Backend) -> dict[str, np.ndarray]:
    """For each of the job's measures, an (n_subsets,) mask of the values that `release` defined differently."""
    settings = job.settings
    selection = job.selection
    for_all = np.zeros(selection.count, bool)
    for_distances = np.zeros(selection.count, bool)

    def subsets_with(columns: np.ndarray) -> np.ndarray:
        if selection.features is None or not columns.any():
            return np.full(selection.count, columns.any())
        return np.array([columns[selection.features[at]].any() for at in range(selection.count)])

    if release < AUTO_SCALE and settings.scale in DENOISED:
        scaling = DeviceTable(job.dataset, backend).scaling_for(settings.scale, settings.metric)
        for_all = subsets_with(scaling.constant)
        for_distances = subsets_with(scaling.clipped | scaling.common_unit)
    return {
        name: for_all | (for_distances & _uses_scaling(name)) | (release < REDEFINED.get(name, ()))
        for name in job.measures
    }


def _uses_scaling(name: str) -> bool:
    """Whether a measure reads scaled columns. Any other name is a search of a block job, which does."""
    return name not in DECLARED or bool(DECLARED[name].metric) or "kmeans" in DECLARED[name].needs
