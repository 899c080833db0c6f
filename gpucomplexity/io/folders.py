"""Which tables a folder holds."""

from __future__ import annotations

import re
from pathlib import Path

import pyarrow as pa

from .parquet import has_parts

NO_TABLE = re.compile(
    r"(\.|~\$).*|_(success|started|committed|metadata|common_metadata).*|(readme|licen[cs]e|index)(\.txt)?"
    r"|thumbs\.db|desktop\.ini|.*\.(md|rst|names|info|xml|html?|pdf|png|jpe?g|py|ipynb|checkpoint)",
    re.IGNORECASE,
)
"""The names of files that lie beside data: hidden ones, descriptions, pictures, code, and the markers of Spark."""


def tables_in(folder: Path) -> list[Path]:
    """A folder's files and its subfolders of Parquet parts, by name; or the folder itself if it is one table."""
    entries = [path for path in sorted(folder.iterdir()) if not NO_TABLE.fullmatch(path.name)]
    entries = [path for path in entries if path.is_file() or (path.is_dir() and has_parts(path))]
    return [folder] if _is_one_table(folder, entries) else entries


def _is_one_table(folder: Path, entries: list[Path]) -> bool:
    """Whether it holds only Parquet parts with the same columns, and perhaps their description in JSON."""
    import pyarrow.parquet

    if folder.suffix == ".parquet" or any(path.is_dir() and "=" in path.name for path in folder.iterdir()):
        return True
    if any(path.is_file() and ".parq" not in path.name and path.suffix != ".json" for path in entries):
        return False
    parts = [part for path in entries for part in (path.rglob("*.parq*") if path.is_dir() else [path])]
    parts = [part for part in parts if part.is_file() and ".parq" in part.name and not part.name.startswith(".")]
    try:
        return len({frozenset(pyarrow.parquet.read_schema(part).names) for part in parts}) == 1
    except (pa.ArrowException, OSError):  # the damaged file is then named on its own
        return False
