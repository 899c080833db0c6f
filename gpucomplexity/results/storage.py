"""Results as versioned JSON. Loading one runs no code."""

from __future__ import annotations

import importlib
import json
import math
import os
import shutil
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import InputError

if TYPE_CHECKING:
    from .base import Result

FORMAT_VERSION = 1
KINDS = {"profile": "Profile", "survey": "Survey", "comparison": "Comparison", "reduction_study": "ReductionStudy"}
"""The public class of each kind of file."""


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN becomes null, and a label of another type its text."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.dtype.kind in "iub" else plain(value.tolist())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return None if math.isnan(value) else value if math.isfinite(value) else str(value)
    return value if value is None or isinstance(value, str | int) else str(value)


def dumps(result: Result) -> str:
    return json.dumps(plain({"format_version": FORMAT_VERSION, "kind": result.kind, **result.to_dict()})) + "\n"


def write_whole(path: str | os.PathLike[str], content: str | bytes) -> None:
    """Replace a file in one step, so that a failure leaves the old one."""
    target, data = Path(path).expanduser(), content.encode() if isinstance(content, str) else content
    if target.exists() and not target.is_file():  # a pipe or a device cannot be replaced
        target.write_bytes(data)
        return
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
    """Read a result that its `save` method, or a command's JSON output, wrote."""
    content = Path(path).expanduser().read_bytes()
    try:
        data = json.loads(content)
        version, kind = data["format_version"], data["kind"]
        if version != FORMAT_VERSION:
            raise InputError(f"{path} has format version {version!r}, which needs a newer gpucomplexity")
        return getattr(importlib.import_module("gpucomplexity"), KINDS[kind]).from_dict(data)
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path} is not a whole gpucomplexity result ({type(error).__name__}: {error})") from error
