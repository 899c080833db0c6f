import pytest

from gpucomplexity.io import read_table


@pytest.fixture
def read(tmp_path):
    """`read_table` on a file with this text or these bytes, and no suffix."""

    def read(content, **options):
        (tmp_path / "t").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / "t", **options)

    return read
