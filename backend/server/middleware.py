"""Rejects requests that lack the token, come from a web page or exceed the size limit."""

import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from backend.limits import MAX_REQUEST_BYTES

# Any port is accepted, because the local end of a tunnel may use another one than the server.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._authorization = f"Bearer {token}".encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error_response = self._validate_headers(Headers(scope=scope)) if scope["type"] == "http" else None
        await (error_response or self._app)(scope, receive, send)

    def _validate_headers(self, headers: Headers) -> JSONResponse | None:
        """Return the error response for `headers`, or None if they are valid."""
        if not _LOOPBACK_HOST.fullmatch(headers.get("host", "")):
            return build_error_response(403, "The Host header must be 127.0.0.1 or localhost.")
        if "origin" in headers:
            return build_error_response(403, "Requests with an Origin header are not accepted.")
        if not secrets.compare_digest(headers.get("authorization", "").encode(), self._authorization):
            return build_error_response(
                401, "The token is missing or wrong. Copy it from the server's connection file."
            )
        if "transfer-encoding" in headers:
            return build_error_response(411, "The request must have a Content-Length header.")
        if (byte_count := int(headers.get("content-length", 0))) > MAX_REQUEST_BYTES:
            return build_error_response(
                413, f"The request has {byte_count:,} bytes; the limit is {MAX_REQUEST_BYTES >> 20} MB."
            )
        return None


def build_error_response(status_code: int, detail: str) -> JSONResponse:
    return JSONResponse({"detail": detail}, status_code)
