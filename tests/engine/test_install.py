"""Downloads that fail, from a mock channel on the loopback interface."""

import socket
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

import zshrink as zs
from zshrink.engine.install import install_package


@pytest.fixture(autouse=True)
def clear_proxy_variables(monkeypatch):
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@contextmanager
def serve_errors(tls_context=None):
    """The port of a server that answers 503, and the paths that it has been asked for."""
    paths = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            paths.append(self.path)
            self.send_error(503)

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls_context:
            server.socket = tls_context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.server_port, paths
        server.shutdown()


@pytest.fixture
def failing_server():
    with serve_errors() as server:
        yield server


def test_a_503_is_retried_and_then_named(failing_server, tmp_path, monkeypatch):
    port, paths = failing_server
    monkeypatch.setenv("ZSHRINK_CHANNEL", f"http://127.0.0.1:{port}/channel")
    with pytest.raises(zs.StanError, match="503 Service Unavailable"):
        install_package("cmdstan", tmp_path / "prefix")
    assert max(map(paths.count, paths)) >= 3


def test_a_stalled_download_times_out(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("ZSHRINK_CHANNEL", f"http://127.0.0.1:{silent.getsockname()[1]}/channel")
        monkeypatch.setenv("ZSHRINK_DOWNLOAD_TIMEOUT", "0.5")
        with pytest.raises(zs.StanError, match=r"timed out, with no data for 0\.5 s"):
            install_package("cmdstan", tmp_path / "prefix")
    assert list(tmp_path.iterdir()) == []


def test_a_failing_proxy_is_named(failing_server, tmp_path, monkeypatch):
    port, _ = failing_server
    monkeypatch.setenv("ZSHRINK_CHANNEL", f"https://127.0.0.1:{port}/channel")
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{port}")
    with pytest.raises(zs.StanError, match=r"fetching it failed: .*tunnel"):
        install_package("cmdstan", tmp_path / "prefix")


@pytest.mark.parametrize(("is_trusted", "cause"), [(False, "certificate"), (True, "503")])
def test_a_private_certificate_is_refused_until_ssl_cert_file_names_it(
    tmp_path, monkeypatch, is_trusted, cause
):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if is_trusted:
        authority.cert_pem.write_to_path(tmp_path / "authority.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "authority.pem"))
    with serve_errors(context) as (port, _):
        monkeypatch.setenv("ZSHRINK_CHANNEL", f"https://127.0.0.1:{port}/channel")
        with pytest.raises(zs.StanError, match=f"fetching it failed: .*{cause}"):
            install_package("cmdstan", tmp_path / "prefix")
