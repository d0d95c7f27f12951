"""Serving the studio to this computer alone."""

import os
import socket

from werkzeug.serving import BaseWSGIServer, WSGIRequestHandler, make_server

from limbal.errors import LimbalError
from limbal.studio.app import create_app

LOOPBACK = "127.0.0.1"


class _Quiet(WSGIRequestHandler):
    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Nothing: a slider makes many requests, and an upload's name may be a person's."""


def listen(port: int = 0) -> BaseWSGIServer:
    """A server that is bound and not yet serving. Werkzeug's never spools a request to disk, as some others do."""
    try:
        bound = socket.create_server((LOOPBACK, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0).lower()
        raise LimbalError(f"cannot listen on port {port}: {cause}; choose another with --port") from error
    with bound:
        return make_server(LOOPBACK, port, create_app(), threaded=True, request_handler=_Quiet, fd=bound.fileno())


def address(server: BaseWSGIServer) -> str:
    return f"http://{LOOPBACK}:{server.socket.getsockname()[1]}/"
