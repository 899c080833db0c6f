"""The two public data sets of the reduction study, from the UCI Machine Learning Repository (CC BY 4.0)."""

from __future__ import annotations

import hashlib
import os
import tempfile
import time
from http.client import HTTPException
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["load_abalone", "load_wine_quality"]

UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/"
SHA256 = {
    "abalone/abalone.data": "de37cdcdcaaa50c309d514f248f7c2302a5f1f88c168905eba23fe2fbc78449f",
    "wine-quality/winequality-red.csv": "4a402cf041b025d4566d954c3b9ba8635a3a8a01e039005d97d6a710278cf05e",
    "wine-quality/winequality-white.csv": "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836",
}

TIMEOUT_SECONDS = 20.0
"""The longest that a server may stay silent."""
MAX_SECONDS = 120.0
"""The longest that one file may take, for a server that sends a little now and then."""
MAX_BYTES = 2**21
"""The largest of the files has 264 KB."""

Folder = str | os.PathLike[str] | None


def load_abalone(data_home: Folder = None, *, base_url: str | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Abalone, by Nash, Sellers, Talbot, Cawthorn and Ford: 4,177 shells.

    Parameters
    ----------
    data_home : str or path, default=None
        The folder that holds abalone.data, or that it is downloaded to; by default ~/.cache/gpucomplexity.
    base_url : str, default=None
        A mirror of UCI's ``machine-learning-databases`` folder.

    Returns
    -------
    X : DataFrame
        Indicators for male and infant (a female has neither), and seven measurements.
    y : Series
        1 for more than 10 rings, else 0.

    Examples
    --------
    >>> X, y = load_abalone()  # doctest: +SKIP
    """
    import pandas as pd

    weights = [f"{part} weight" for part in ("whole", "shucked", "viscera", "shell")]
    (file,) = _fetch("abalone/", data_home, base_url)
    table = pd.read_csv(file, names=["sex", "length", "diameter", "height", *weights, "rings"])
    sex, rings = table.pop("sex"), table.pop("rings")
    X = pd.concat([pd.DataFrame({"male": sex == "M", "infant": sex == "I"}, dtype=float), table], axis=1)
    return X, (rings > 10).astype("int64").rename("over 10 rings")


def load_wine_quality(data_home: Folder = None, *, base_url: str | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Wine Quality, by Cortez, Cerdeira, Almeida, Matos and Reis: 1,599 red wines, then 4,898 white.

    Parameters
    ----------
    data_home : str or path, default=None
        The folder that holds winequality-red.csv and winequality-white.csv, or that they are downloaded to; by
        default ~/.cache/gpucomplexity.
    base_url : str, default=None
        A mirror of UCI's ``machine-learning-databases`` folder.

    Returns
    -------
    X : DataFrame
        Eleven measurements, and "red", which is 1 or 0.
    y : Series
        The quality, from 3 to 9.

    Examples
    --------
    >>> X, y = load_wine_quality()  # doctest: +SKIP
    """
    import pandas as pd

    red, white = (pd.read_csv(file, sep=";") for file in _fetch("wine-quality/", data_home, base_url))
    table = pd.concat([red.assign(red=1.0), white.assign(red=0.0)], ignore_index=True)
    return table.drop(columns="quality"), table["quality"]


def _fetch(prefix: str, data_home: Folder, base_url: str | None) -> list[Path]:
    """The paths of a data set's files, checked, and downloaded if they are absent. None is ever replaced."""
    folder = Path("~/.cache/gpucomplexity" if data_home is None else data_home).expanduser()
    if folder.is_file():
        raise InputError(f"data_home is the file {folder}; pass the folder that holds it")
    files = [
        (f"{(base_url or UCI).rstrip('/')}/{name}", folder / name.removeprefix(prefix), digest)
        for name, digest in SHA256.items()
        if name.startswith(prefix)
    ]
    for url, path, digest in files:
        if not path.exists():
            try:
                folder.mkdir(parents=True, exist_ok=True)
                _save(_download(url, digest), path)
            except (OSError, HTTPException) as error:
                steps = " and ".join(f"{source} as {target}" for source, target, _ in files if not target.exists())
                raise OSError(f"could not download {path.name} ({error}); save {steps}") from error
        elif not _matches(path.read_bytes(), digest):
            raise InputError(f"{path} is not the published file (its checksum differs); replace it with {url}")
    return [path for _, path, _ in files]


def _download(url: str, digest: str) -> bytes:
    """The content at an address, if it comes in time, is not too large, and has this checksum."""
    from urllib.request import urlopen

    deadline = time.monotonic() + MAX_SECONDS
    content = bytearray()
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response:
        while block := response.read1(2**16):
            content += block
            if len(content) > MAX_BYTES:
                raise OSError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
            if time.monotonic() > deadline:
                raise TimeoutError(f"timed out after {MAX_SECONDS:g} s")
    if not _matches(bytes(content), digest):
        raise OSError("its checksum differs from the published file's")
    return bytes(content)


def _save(content: bytes, path: Path) -> None:
    """Write a file whole or not at all."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        part = Path(scratch, path.name)
        part.write_bytes(content)
        part.replace(path)


def _matches(content: bytes, digest: str) -> bool:
    """Whether the content has this SHA-256 checksum, with or without the line ends that Windows gives it."""
    return digest in (hashlib.sha256(form).hexdigest() for form in (content, content.replace(b"\r\n", b"\n")))
