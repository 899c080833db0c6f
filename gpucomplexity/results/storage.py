"""Results as versioned JSON. Loading one runs no code."""

from __future__ import annotations

import errno
import importlib
import json
import math
import os
import reprlib
import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.checkpoint import CHECKPOINT_MARK
from ..errors import InputError

if TYPE_CHECKING:
    from .base import Result

FORMAT_VERSION = 1
KINDS = {
    "profile": "Profile",
    "survey": "Survey",
    "comparison": "Comparison",
    "reduction_study": "ReductionStudy",
    "diagnosis": "Diagnosis",
    "regression_diagnosis": "RegressionDiagnosis",
    "multilabel_diagnosis": "MultilabelDiagnosis",
}
"""The public class of each kind of file."""
PLAIN_KINDS = ("check", "profiles", "hardness", "nearest", "measures", "info", "paper")
"""The kinds of JSON that commands write and that have no class. The paper's tables are paper_NAME."""


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN becomes null, and an object of another type its text."""
    if isinstance(value, np.ndarray | np.generic):
        ready = value.dtype.kind in "iub" or (value.dtype.kind == "f" and np.isfinite(value).all())
        return value.tolist() if ready else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return None if math.isnan(value) else value if math.isfinite(value) else str(value)
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return value if value is None or isinstance(value, int) else str(value)


def expect(value: Any, *kinds: type) -> Any:
    """`value`, if a file gave it as one of these types."""
    if type(value) not in kinds:
        raise TypeError(f"{reprlib.repr(value)} stands where a {kinds[0].__name__} belongs")
    return value


def numbers(values: Any) -> np.ndarray:
    """The list of floats that `plain` wrote."""
    return np.fromiter(expect(values, list), float)


def dumps(result: Result) -> str:
    return json.dumps(plain({"format_version": result.format_version, "kind": result.kind, **result.to_dict()})) + "\n"


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one."""
    target = Path(path).expanduser()
    data = content.encode() if isinstance(content, str) else content
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        target.write_bytes(data)
        return
    if target.exists() and not os.access(target, os.W_OK):  # renaming over it would ignore its protection
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    target = target.resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a saved result. Reading runs no code, and every release opens the files of earlier ones.

    Parameters
    ----------
    path : str or path
        A file that a result's `save` method, or a command's JSON output, wrote.

    Returns
    -------
    Profile, Survey, Comparison, ReductionStudy or a diagnosis
        The result that was saved.

    Raises
    ------
    InputError
        If the file is damaged, is a checkpoint, or needs a newer release.
    """
    content = Path(path).expanduser().read_bytes()
    if content.startswith(CHECKPOINT_MARK):
        raise InputError(f"{path} is a checkpoint, not a result; repeat the call that wrote it, and save its result")
    try:
        data = json.loads(content)
        json.dumps(data, ensure_ascii=False).encode()  # text with half a surrogate pair cannot be printed
        version = expect(data["format_version"], int)
        result_class = getattr(importlib.import_module("gpucomplexity"), KINDS.get(data["kind"], ""), None)
        if version > getattr(result_class, "format_version", FORMAT_VERSION):
            raise InputError(f"{path} has format version {version}, which needs a newer gpucomplexity")
        if data["kind"].partition("_")[0] in PLAIN_KINDS:
            raise InputError(f"{path} is a command's output of kind {data['kind']!r}, not a result; use json.load")
        if result_class is None:
            raise KeyError(data["kind"])
        return result_class.from_dict(data)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError) as error:
        cause = f"{type(error).__name__}: {str(error)[:200]}"
        raise InputError(f"{path} is not a whole gpucomplexity result ({cause})") from error
