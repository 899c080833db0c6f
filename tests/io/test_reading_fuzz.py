"""Damaged files give a table or a one-line InputError. GPUCOMPLEXITY_FUZZ sets how many are tried."""

import io
import os
import random
import zipfile
from pathlib import Path

import pytest
from test_cases import X, Y, mat, npy
from test_reading import BODY, SAVED

from gpucomplexity.data.validation import check_dataset
from gpucomplexity.errors import InputError
from gpucomplexity.io import read_table

SAMPLES = [*SAVED.values(), BODY, "+1 1:0.5 3:2\n-1 2:1e-3\n+1 1:7\n", "a,b\nx,y\nx,z\n", "1 2\n3 4\n"]
SAMPLES += [npy(X[:9]), mat(X=X[:9], y=Y[:9])]
SAMPLES += [file.read_bytes() for file in sorted((Path(__file__).parent / "cases").glob("*.*")) if file.is_file()]
PIECES = [
    *(bytes([byte]) for byte in b"\n\r\t ,;|\"'{}%[]#@:?.-\\\0\xff\x1f09e"),
    *(b"inf", b"nan", b"1e999", b"9" * 25, b"Total", b"@data\n", b"sep=", b"2024-02-31", b"\xef\xbb\xbf"),
]
OPTIONS = [{}] * 6 + [{"need_target": False}, {"target": 0}, {"header": True}, {"header": False}]
OPTIONS += [{"decimal": ","}, {"delimiter": "space"}, {"keep": [0, 1]}, {"drop": -1}, {"categorical": [0, 1]}]


def damage(data, rng):
    if data.startswith(b"PK") and rng.random() < 0.7:  # get past the checksums
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
            victim = rng.choice(old.namelist())
            for name in old.namelist():
                new.writestr(name, damage(old.read(name), rng) if name == victim else old.read(name))
        return file.getvalue()
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, piece = int(len(data) * rng.random() ** 2), rng.choice(PIECES)
        data = rng.choice(
            [
                data[:at] + piece + data[at:],
                data[:at] + piece + data[at + len(piece) :],
                data[:at] + rng.randbytes(1) + data[at + 1 :],
                data[:at] + data[at + rng.randrange(40) :],
                data.replace(rng.choice(PIECES), piece),
                data[:at],
            ]
        )
    return data


def attempt(seed, path):
    """The error's text, or None if the file was read."""
    rng = random.Random(seed)
    sample = rng.choice(SAMPLES)
    path.write_bytes(damage(sample.encode() if isinstance(sample, str) else sample, rng))
    try:
        table = read_table(path, **rng.choice(OPTIONS))
        table.describe()
        check_dataset(table.X, table.y, need_target=False)
    except InputError as error:
        return str(error)
    return None


@pytest.mark.filterwarnings("ignore::gpucomplexity.errors.DataWarning", "ignore:.*invalid escape")
def test_damaged_files(tmp_path):
    errors = [attempt(seed, tmp_path / "t") for seed in range(int(os.environ.get("GPUCOMPLEXITY_FUZZ", 400)))]
    assert 0.1 < errors.count(None) / len(errors) < 0.9
    assert all(len(error.splitlines()) == 1 for error in errors if error)
