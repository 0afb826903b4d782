"""Downloads, from a server on this machine that cuts connections and misbehaves."""

import hashlib
import http.server
import io
import random
import tarfile
import threading

import pytest

from parlai_pmem import InputError
from parlai_pmem.plugin.teachers import download, stock_teachers
from parlai_pmem.plugin.teachers.download import Pinned, ensure
from parlai_pmem.plugin.teachers.task_corpus import task_corpus

CONTENT = random.Random(0).randbytes(300_000)
PIECE = 1 << 17


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        mishap = server.mishaps.pop(0) if server.mishaps else None
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.starts.append(start)
        if mishap == "hang up":
            return
        if mishap == "busy" or start >= len(server.content):
            return self.send_error(503 if mishap else 416)
        start = 0 if mishap == "no ranges" else start
        body = server.content[start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body[:PIECE] if mishap == "cut" else body)


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(download, "RETRY", download.RETRY.new(backoff_factor=0))
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.content, server.mishaps, server.starts = CONTENT, [], []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def pinned(server, name="a.json"):
    url = f"http://127.0.0.1:{server.server_port}/{name}"
    return Pinned(url, name, hashlib.sha256(server.content).hexdigest())


@pytest.mark.parametrize(
    ("left", "mishaps", "starts"),
    [
        (None, ["cut", "cut"], [0, PIECE, 2 * PIECE]),
        (None, ["cut", "hang up", "busy"], [0, PIECE, PIECE, PIECE]),
        (None, ["cut", "no ranges"], [0, PIECE]),
        (CONTENT[:99], [], [99]),
        (CONTENT, [], [len(CONTENT)]),
        (b"wrong", [], [5, 0]),
    ],
    ids=["cuts", "refusals", "no ranges", "half left", "all left", "other bytes left"],
)
def test_a_download_goes_on_from_where_it_was_cut(server, tmp_path, left, mishaps, starts):
    server.mishaps = list(mishaps)
    if left:
        (tmp_path / "a.json.partial").write_bytes(left)
    assert (ensure(tmp_path, [pinned(server)]) / "a.json").read_bytes() == CONTENT
    assert server.starts == starts
    assert not list(tmp_path.glob("*.partial"))


def test_without_a_network_the_message_says_which_files_to_put_where(server, tmp_path):
    server.mishaps = ["hang up"] * 99
    files = [pinned(server, name) for name in ("a.json", "b.json", "c.json", "d.json")]
    (tmp_path / "c.json").write_bytes(CONTENT)
    with pytest.raises(InputError) as raised:
        ensure(tmp_path, files)
    assert str(raised.value) == (
        f"{files[0].url}: can't be downloaded (ConnectionError); fetch it yourself and save it as "
        f"{tmp_path / 'a.json'}; likewise, from beside it, b.json, d.json"
    )
    (tmp_path / "a.json").write_bytes(b"an error page")
    with pytest.raises(InputError, match="the file that is there lacks the SHA-256"):
        ensure(tmp_path, files)
    for file in files:
        (tmp_path / file.name).write_bytes(CONTENT)
    assert ensure(tmp_path, files) == tmp_path


@pytest.mark.parametrize("is_link", [False, True])
def test_an_archive_is_unpacked_only_inside_its_folder(server, tmp_path, is_link):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        if is_link:
            link = tarfile.TarInfo("up")
            link.type, link.linkname = tarfile.SYMTYPE, ".."
            archive.addfile(link)
        archive.addfile(tarfile.TarInfo("up/escaped" if is_link else "../escaped"))
    server.content = packed.getvalue()
    with pytest.raises(InputError, match=r"a\.tar\.gz: can't be unpacked: .*outside"):
        ensure(tmp_path / "corpus", [pinned(server, "a.tar.gz")])
    assert not (tmp_path / "escaped").exists()
    assert not (tmp_path / "corpus/.built").exists()


def test_dialog_babi_is_downloaded_by_us_not_by_its_stock_teacher(server, monkeypatch):
    server.mishaps = ["busy"] * 9
    monkeypatch.setattr("parlai.tasks.dialog_babi.build.RESOURCES", [])
    monkeypatch.setattr(stock_teachers, "DIALOG_BABI_FILES", [pinned(server)])
    with pytest.raises(InputError, match=r"save it as .*dialog-bAbI/a\.json$"):
        task_corpus("dialog_babi:Task:6")
