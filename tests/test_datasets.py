"""The loaders, on the real files and on a loopback server."""

import hashlib
import socket
import threading
from contextlib import suppress
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer, SimpleHTTPRequestHandler

import pytest

from gpucomplexity import InputError, datasets
from gpucomplexity.datasets import load_abalone, load_wine_quality
from gpucomplexity.study import PCA, KMeans, rand_index, silhouette

MADE_UP = {
    "abalone/abalone.data": b"M,1,2,3,4,5,6,7,11\nF,1,2,3,4,5,6,7,10\nI,1,2,3,4,5,6,7,3\n",
    "wine-quality/winequality-red.csv": b'"pH";"quality"\n3.5;5\n',
    "wine-quality/winequality-white.csv": b'"pH";"quality"\n3.1;6\n3;7\n',
}


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    """The default address is a port of our own that accepts nothing."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        monkeypatch.setattr(datasets, "UCI", f"http://127.0.0.1:{closed.getsockname()[1]}/")
        monkeypatch.setenv("no_proxy", "*")
        yield


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """The address of a server with small files, whose checksums stand in for the real ones."""
    for name, content in MADE_UP.items():
        (tmp_path / "served" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "served" / name).write_bytes(content)
    monkeypatch.setattr(datasets, "SHA256", {name: hashlib.sha256(data).hexdigest() for name, data in MADE_UP.items()})
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_real_files(data_dir):
    X, y = load_abalone(data_dir)
    assert (X.shape, X["male"].sum(), X["infant"].sum(), y.sum()) == ((4177, 9), 1528, 1342, 1447)
    X, y = load_wine_quality(data_home=str(data_dir))
    assert (X.shape, X["red"].sum(), X.columns[-1]) == ((6497, 12), 1599, "red")
    assert y.value_counts().sort_index().to_dict() == {3: 30, 4: 216, 5: 2138, 6: 2836, 7: 1079, 8: 193, 9: 5}


@pytest.mark.parametrize(
    ("load", "variance", "k", "score", "agreement"),
    [
        (load_abalone, [0.628, 0.884, 0.989], 3, 0.556, 0.522),
        (load_wine_quality, [0.954, 0.994, 0.999], 2, 0.509, 0.618),
    ],
)
def test_figures_found_with_scikit_learn(data_dir, load, variance, k, score, agreement):
    X, y = load(data_dir)
    assert PCA(3).fit(X).explained_variance_ratio_.cumsum().round(3).tolist() == variance
    assert silhouette(X, KMeans(k).fit_predict(X)) == pytest.approx(score, abs=1e-3)
    assert rand_index(y, KMeans(y.nunique()).fit_predict(X)) == pytest.approx(agreement, abs=1e-3)


def test_download_then_cache(mirror, tmp_path):
    home = tmp_path / "new" / "home"
    for address in (mirror, None):
        X, y = load_abalone(home, base_url=address)
        assert (X[["male", "infant"]].to_numpy().tolist(), y.tolist()) == ([[1, 0], [0, 0], [0, 1]], [1, 0, 0])
        X, y = load_wine_quality(home, base_url=address)
        assert (X.to_numpy().tolist(), y.tolist()) == ([[3.5, 1], [3.1, 0], [3, 0]], [5, 6, 7])


def test_offline_says_which_files_go_where(tmp_path):
    with pytest.raises(OSError, match="could not download") as caught:
        load_wine_quality(tmp_path)
    for name in ("winequality-red.csv", "winequality-white.csv"):
        assert f"{datasets.UCI}wine-quality/{name} as {tmp_path / name}" in str(caught.value)


def test_a_wrong_download_is_not_kept(mirror, tmp_path):
    (tmp_path / "served/abalone/abalone.data").write_text("<html>Please log in</html>")
    with pytest.raises(OSError, match="checksum"):
        load_abalone(tmp_path / "home", base_url=mirror)
    with pytest.raises(OSError, match="404"):
        load_abalone(tmp_path / "home", base_url=f"{mirror}/elsewhere")
    assert not list((tmp_path / "home").iterdir())


def test_a_file_of_the_user_is_checked_and_never_replaced(mirror, tmp_path):
    file = tmp_path / "abalone.data"
    file.write_bytes(MADE_UP["abalone/abalone.data"].replace(b"\n", b"\r\n"))
    assert len(load_abalone(tmp_path)[0]) == 3
    file.write_text("my own")
    with pytest.raises(InputError, match="checksum differs"):
        load_abalone(tmp_path, base_url=mirror)
    assert file.read_text() == "my own"
    with pytest.raises(InputError, match="pass the folder"):
        load_abalone(file)


@pytest.mark.parametrize(
    ("block", "pause", "cause"),
    [(b"", 60, "timed out"), (b"x", 0.01, "timed out after"), (b"x" * 2**16, 0, "larger than the limit")],
    ids=["stalled", "dripping", "endless"],
)
def test_a_download_ends_whatever_the_server_does(tmp_path, monkeypatch, block, pause, cause):
    monkeypatch.setattr(datasets, "TIMEOUT_SECONDS", 20 if block else 0.2)
    monkeypatch.setattr(datasets, "MAX_SECONDS", 0.2 if block == b"x" else 60)
    done = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            with suppress(OSError):
                while not done.wait(pause):
                    self.wfile.write(block)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        try:
            with pytest.raises(OSError, match=f"could not download abalone.data .*{cause}"):
                load_abalone(tmp_path, base_url=f"http://127.0.0.1:{server.server_port}")
        finally:
            done.set()
    assert not list(tmp_path.iterdir())
