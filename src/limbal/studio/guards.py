"""What keeps other sites out of the studio, and the studio's page off other sites."""

import re

from flask import Response, abort, request

LARGEST_UPLOAD = 64_000_000  # bytes

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",  # so that no eye ends up in the browser's cache on disk
}


def refuse_strangers() -> None:
    """A site can point its own name at loopback, which shows in Host, or post to it, which shows in Origin.

    Any port will do, since an SSH tunnel may change it.
    """
    host = request.headers.get("Host", "")
    if not re.fullmatch(r"(127\.0\.0\.1|localhost)(:\d+)?", host):
        abort(403, "the studio answers only at 127.0.0.1 or localhost")
    if request.headers.get("Origin") not in (None, f"http://{host}"):
        abort(403, "the studio answers only its own page")


def add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
