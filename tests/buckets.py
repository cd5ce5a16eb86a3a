"""Buckets for tests: the real s3fs and gcsfs, and servers on loopback behind a gate that can fail.

Both clients are pointed at the gates for the whole suite, so a test that names any bucket stays on loopback.
Run as a script, this is one of the servers.
"""

import contextlib
import os
import re
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time
import urllib.request
import uuid
from http import HTTPStatus

import pytest

BUCKET = "tests"


class Gate:
    """A port that passes connections on to a server. It refuses them until that has been started."""

    def __init__(self, scheme):
        self.scheme = scheme
        self.state = "up"
        self.requests = 0
        self._socket = socket.socket()
        self._socket.bind(("127.0.0.1", 0))
        self.port = self._socket.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self._server = None

    def new_folder(self):
        """The URL of a folder that does not exist yet."""
        if self._server is None:
            self._start()
        return f"{self.scheme}://{BUCKET}/{uuid.uuid4().hex[:12]}"

    @contextlib.contextmanager
    def failing(self, state):
        """While `down` every connection is cut. While `hung` requests are held, and they land afterwards."""
        self.state = state
        try:
            yield
        finally:
            self.state = "up"

    def _start(self):
        # The server ends when its stdin closes, so it never outlives this process.
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._server = subprocess.Popen([sys.executable, __file__, self.scheme], **pipes)
        self._server_port = int(self._server.stdout.readline())
        self._socket.listen(128)
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        while True:
            client, _ = self._socket.accept()
            threading.Thread(target=self._pass_on, args=(client,), daemon=True).start()

    def _pass_on(self, client):
        with client, socket.socket() as server, contextlib.suppress(OSError):
            is_connected = False
            while True:
                for source in select.select([client, server] if is_connected else [client], [], [])[0]:
                    data = source.recv(1 << 16)
                    while self.state == "hung":
                        time.sleep(0.02)
                    if not data or self.state == "down":
                        return
                    if not is_connected:
                        server.connect(("127.0.0.1", self._server_port))
                        is_connected = True
                    if source is client:
                        self.requests += len(re.findall(rb"\A[A-Z]+ \S+ HTTP/1.1\r\n", data))
                    (server if source is client else client).sendall(data)


def keep_clients_on_loopback():
    """Without these, the clients look for credentials at a cloud's metadata address."""
    for name in ("AWS_PROFILE", "AWS_ENDPOINT_URL_S3", "FSSPEC_S3", "FSSPEC_GS", "FSSPEC_GCS"):
        os.environ.pop(name, None)
    os.environ.update(
        AWS_ACCESS_KEY_ID="test",
        AWS_CONFIG_FILE=os.devnull,
        AWS_DEFAULT_REGION="us-east-1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ENDPOINT_URL=GATES["s3"].url,
        AWS_SECRET_ACCESS_KEY="test",
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        DO_NOT_TRACK="1",
        FSSPEC_GCS_PROJECT="test",
        FSSPEC_GCS_TOKEN="anon",
        FSSPEC_GS_PROJECT="test",
        FSSPEC_GS_TOKEN="anon",
        FSSPEC_S3_ENDPOINT_URL=GATES["s3"].url,
        GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT="false",
        GCSFS_NO_TELEMETRY="1",
        GOOGLE_API_USE_CLIENT_CERTIFICATE="false",
        NO_GCE_CHECK="true",
        S3_ENDPOINT=GATES["s3"].url,
        STORAGE_EMULATOR_HOST=GATES["gs"].url,
    )


def gate_of(url):
    return GATES[str(url).partition(":")[0]]


@pytest.fixture
def s3():
    return GATES["s3"].new_folder()


@pytest.fixture
def gcs():
    return GATES["gs"].new_folder()


@pytest.fixture(params=["s3", "gs"])
def bucket(request):
    return GATES[request.param].new_folder()


@pytest.fixture(params=["disk", "s3", "gs"])
def anywhere(request, tmp_path):
    """The path or URL of a folder that does not exist yet."""
    return str(tmp_path / "folder") if request.param == "disk" else GATES[request.param].new_folder()


def _serve_s3():
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    _, port = server.get_host_and_port()
    urllib.request.urlopen(urllib.request.Request(f"http://127.0.0.1:{port}/{BUCKET}", method="PUT")).close()
    return port


def _serve_gcs():
    from gcp_storage_emulator import server
    from gcp_storage_emulator.exceptions import NotFound
    from gcp_storage_emulator.handlers import objects

    upload = objects._multipart_upload

    def upload_if_absent(request, response, storage):
        """The emulator ignores the condition that gcsfs sends, and Google's servers do not."""
        with contextlib.suppress(NotFound):
            if request.query.get("ifGenerationMatch") == ["0"]:
                storage.get_file_obj(request.params["bucket_name"], request.data["meta"]["name"])
                response.status = HTTPStatus.PRECONDITION_FAILED
                return response.json({"error": {"code": 412, "message": "Precondition Failed"}})
        return upload(request, response, storage)

    decode = server._decode_raw_data

    def decode_whole(body, handler):
        """gcsfs ends the content with a bare LF, and the emulator would take a CR before that away too."""
        if handler.headers.get_content_type() == "multipart/related":
            body = re.sub(rb"\n(--[^\n]+--)\Z", rb"\r\n\1", body)
        return decode(body, handler)

    objects._multipart_upload = upload_if_absent
    server._decode_raw_data = decode_whole
    emulator = server.create_server("127.0.0.1", 0, in_memory=True, default_bucket=BUCKET)
    socketserver.TCPServer.request_queue_size = 128
    emulator.start()
    return emulator._api._httpd.server_address[1]


if __name__ == "__main__":
    print(_serve_s3() if sys.argv[1] == "s3" else _serve_gcs(), flush=True)
    sys.stdin.read()
    os._exit(0)

GATES = {scheme: Gate(scheme) for scheme in ("s3", "gs")}
