"""What runs and sweeps rely on, of a folder on a disk and in each kind of bucket."""

import errno
import http.server
import os
import pickle
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import cfgutil
from cfgutil._folders import clients, open_folder, trusting_listings
from tests.buckets import gate_of

pytestmark = pytest.mark.slow

AWKWARD = "a b#c?d%20é[1]*.txt"


@pytest.fixture
def folder(anywhere):
    return open_folder(anywhere)


def test_one_that_is_absent_is_empty(folder):
    assert (folder.exists(), folder.list(), folder.files_below()) == (False, ([], []), ())
    assert (folder.stat("x"), folder.has("x")) == (None, False)
    folder.remove("x")
    for arguments in [(), (1, 2)]:
        with pytest.raises(FileNotFoundError):
            folder.read("x", *arguments)


def test_files_are_written_replaced_listed_and_removed(folder):
    for name in ("b", AWKWARD, "inner/deep/c"):
        folder.write(name, "long and old")
        folder.write(name, "é")
        assert folder.read(name) == "é".encode()
    (folder.parent / f"{folder.name}2").write("other", b"")
    assert folder.exists()
    assert folder.list() == ([AWKWARD, "b"], ["inner"])
    assert folder.files_below() == (AWKWARD, "b", "inner/deep/c")
    assert (folder / "inner/deep").stat("c").size == 2
    assert folder.stat("b").modified == pytest.approx(time.time(), abs=60)
    assert not folder.has("inner")
    folder.remove("b", AWKWARD)
    assert folder.list().files == []


@pytest.mark.parametrize("ending", [b"\r", b"\n", b"\r\n", b"\0", b"\xff"])
def test_every_byte_comes_back(folder, ending):
    content = bytes(range(256)) + ending
    folder.write("x", content)
    assert folder.read("x") == content


def test_a_range_gives_as_much_as_there_is(folder):
    folder.write("x", b"0123456789")
    folder.write("empty", b"")
    for start, end in [(2, 5), (0, 1), (7, None), (8, 99), (10, 12), (20, None), (4, 4), (0, 99)]:
        assert folder.read("x", start, end) == b"0123456789"[start:end]
    assert folder.read("empty") == folder.read("empty", 0, 5) == b""


def test_of_many_that_create_a_file_one_wins(folder):
    with ThreadPoolExecutor(6) as threads:
        won = list(threads.map(lambda number: folder.create("x", str(number)), range(6)))
    assert won.count(True) == 1
    assert folder.read("x") == str(won.index(True)).encode()


def test_files_go_up_come_down_and_move(folder, tmp_path):
    content = os.urandom(300_000)
    (tmp_path / "up").write_bytes(content)
    (folder / "one").upload("a/x", tmp_path / "up")
    (folder / "one").move("a/x", folder / "two")
    assert folder.files_below() == ("two/a/x",)
    folder.download("two/a/x", tmp_path / "new/down")
    assert (tmp_path / "new/down").read_bytes() == content


def test_it_is_the_same_by_any_of_its_names(folder, anywhere):
    names = [
        f"{anywhere}/",
        folder.path,
        folder,
        (folder / "child").parent,
        pickle.loads(pickle.dumps(folder)),
    ]
    assert {open_folder(name) for name in names} == {folder}
    assert os.fspath(folder.path / "ckpt") == f"{anywhere}/ckpt"


def fail_once(monkeypatch, scheme, method, error):
    """The local servers never give these answers."""
    client = clients._clients.get(scheme)

    def fail(*arguments, **keywords):
        monkeypatch.undo()
        raise error

    monkeypatch.setattr(client, method, fail)


@pytest.mark.parametrize(
    ("code", "wins"), [("ConditionalRequestConflict", True), ("PreconditionFailed", False)]
)
def test_s3_s_other_answers_to_a_race_are_no_failure(s3, monkeypatch, code, wins):
    from botocore.exceptions import ClientError
    from s3fs.errors import translate_boto_error

    error = translate_boto_error(ClientError({"Error": {"Code": code}}, "PutObject"))
    fail_once(monkeypatch, "s3", "pipe_file", error)
    assert open_folder(s3).create("x", "mine") is wins


def test_a_refusal_of_gcs_names_the_missing_permission(gcs, monkeypatch):
    from gcsfs.retry import validate_response

    with pytest.raises(OSError) as refusal:
        validate_response(403, b'{"error": {"message": "lacks storage.objects.list"}}', "b/o")
    fail_once(monkeypatch, "gs", "call", refusal.value)
    with pytest.raises(PermissionError, match=r"lacks storage\.objects\.list"):
        open_folder(gcs).list()


def test_a_folder_tells_its_own_time_and_keeps_no_file_for_that(folder, monkeypatch):
    folder.write("x", b"")
    monkeypatch.setattr("cfgutil._folders.folder._clock_offsets", {})
    assert 0 <= folder.now() + 1 - folder.stat("x").modified < 60
    assert folder.files_below() == ("x",)


def test_s3_lists_a_folder_of_several_pages(s3, monkeypatch):
    folder, call = open_folder(s3), clients.call
    for name in ("a", "b/x", "c", "d", "e/x"):
        folder.write(name, b"")
    monkeypatch.setattr(clients, "call", lambda *given, **named: call(*given, **named, MaxKeys=2))
    assert folder.list() == (["a", "c", "d"], ["b", "e"])


class Store(http.server.BaseHTTPRequestHandler):
    """Answers each request with what the server's `answer` makes of its headers."""

    def do_GET(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = self.server.answer(self.headers)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    do_PUT = do_POST = do_GET
    protocol_version = "HTTP/1.1"

    def log_message(self, *arguments):
        pass


@pytest.fixture
def store(monkeypatch):
    import fsspec.config

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setitem(fsspec.config.conf, "s3", {"endpoint_url": server.url})
        clients._clients.drop("s3")
        yield server
        clients._clients.drop("s3")
        server.shutdown()


def s3_error(status, code):
    return status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>"


def test_s3_credentials_that_expire_are_named_and_renewed_ones_are_used(store, monkeypatch):
    store.answer = lambda headers: (
        (200, "content") if "renewed" in headers["Authorization"] else s3_error(400, "ExpiredToken")
    )
    folder = open_folder("s3://tests/run")
    with pytest.raises(OSError, match="credentials may have expired"):
        folder.read("x")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "renewed")
    assert folder.read("x") == b"content"


def test_a_gcs_login_that_has_expired_is_named_and_the_next_is_used(gcs, store):
    from google.oauth2.credentials import Credentials

    store.answer = lambda headers: (400, '{"error": "invalid_grant"}')
    login = Credentials(None, "old", token_uri=store.url, client_id="id", client_secret="secret")
    clients._clients.get("gs").credentials.credentials = login
    with pytest.raises(OSError, match=r"credentials may have expired .*invalid_grant"):
        open_folder(gcs).list()
    assert open_folder(gcs).list() == ([], [])


def test_a_store_with_no_conditional_writes_is_refused_with_advice(store):
    store.answer = lambda headers: s3_error(501, "NotImplemented")
    with pytest.raises(OSError, match=r"If-None-Match.*log to a disk"):
        cfgutil.Run("s3://tests/run")


def test_a_mount_with_no_rename_is_refused_with_advice(tmp_path, monkeypatch):
    def replace(*paths):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises(OSError, match=r"cannot rename a file.*s3:// URL"):
        cfgutil.Run(tmp_path)


def test_what_a_trusted_listing_lacks_costs_no_request_until_something_is_written(s3):
    folder, gate = open_folder(s3), gate_of(s3)
    folder.write("a/x", b"")
    with trusting_listings():
        folder.list()
        before = gate.requests
        assert not (folder.has("y") or folder.has("b/x") or (folder / "b/c").exists())
        assert gate.requests == before
        assert folder.has("a/x")
        folder.write("b/x", b"")
        assert folder.has("b/x")
