"""Fault injection for storage: a proxy in front of the S3 server, and a hook at every write."""

import http.client
import os
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from srtop import storage


@contextmanager
def run_s3_proxy(get_fault):
    """Route this process's S3 requests through a proxy on loopback.

    `get_fault(method, path)` returns None to forward a request, a status to answer it with,
    "disconnect" to close the connection, or "truncate" to send half of the response's body.
    """
    upstream = urlsplit(os.environ["AWS_ENDPOINT_URL"]).netloc

    class ProxyHandler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.close_connection = True
            if (fault := get_fault(self.command, self.path)) == "disconnect":
                return
            status, headers, content = fault, [("Content-Length", 0), ("Connection", "close")], b""
            if not isinstance(fault, int):
                connection = http.client.HTTPConnection(upstream)
                del self.headers["Expect"]
                connection.request(self.command, self.path, body, dict(self.headers))
                with connection.getresponse() as response:
                    status, headers = response.status, response.getheaders()
                    content = response.read()
            self.send_response_only(status)
            for header in headers:
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content[: len(content) // 2] if fault == "truncate" else content)

        do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_request

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        patch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            yield
        finally:
            server.shutdown()


@contextmanager
def intercept_writes(location, hook):
    """Route each write of this thread to the storage of `location` through `hook(write)`.

    A write is a rename or an unlink on a disk, and any request that changes something on S3.
    The hook calls `write()` to perform it.
    """
    thread = threading.current_thread()

    def wrap_function(function):
        def call_through_hook(*args, **kwargs):
            if threading.current_thread() is not thread:
                return function(*args, **kwargs)
            return hook(lambda: function(*args, **kwargs))

        return call_through_hook

    owner, names = os, ["replace", "unlink"]
    if storage.is_remote(location):
        from srtop.storage.s3_client import get_client

        owner = get_client()
        names = ["put_object", "delete_object", "complete_multipart_upload"]
    with pytest.MonkeyPatch.context() as patch:
        for name in names:
            patch.setattr(owner, name, wrap_function(getattr(owner, name)))
        yield
