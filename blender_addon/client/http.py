"""HTTP over a non-blocking socket, because http.client would block Blender while the server is slow."""

import contextlib
import json
import os
import select
import socket
from typing import Any, NamedTuple

from .tasks import Task

LOOPBACK = "127.0.0.1"
CHUNK_BYTES = 2**20


class Address(NamedTuple):
    port: int
    token: str


class Response(NamedTuple):
    status: int  # 0 when the peer does not speak HTTP
    body: bytes

    def parse_json(self) -> dict[str, Any]:
        """Return the body's JSON object, or an empty one if the body is not a JSON object."""
        try:
            return dict(json.loads(self.body))
        except (ValueError, TypeError):
            return {}


def send_request(address: Address, method: str, path: str, body: bytes = b"") -> Task[Response]:
    with socket.socket() as connection:
        connection.setblocking(False)
        connection.connect_ex((LOOPBACK, address.port))
        # Windows reports a refused connection in the third list.
        while not any(select.select([], [connection], [connection], 0)):
            yield None
        if code := connection.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            raise ConnectionError(os.strerror(code))
        unsent = memoryview(encode_request(address, method, path, body))
        while unsent:
            try:
                unsent = unsent[connection.send(unsent) :]
            except BlockingIOError:
                yield None
        received = bytearray()
        while True:
            try:
                chunk = connection.recv(CHUNK_BYTES)
            except BlockingIOError:
                yield None
                continue
            if not chunk:
                return decode_response(bytes(received), has_body=method != "HEAD")
            received += chunk


def send_without_response(address: Address, method: str, path: str) -> None:
    """Send a request without reading the reply.

    The system accepts it even while the server is unresponsive.
    """
    with contextlib.suppress(OSError), socket.socket() as connection:
        connection.settimeout(0.005)
        connection.connect((LOOPBACK, address.port))
        connection.sendall(encode_request(address, method, path))


def encode_request(address: Address, method: str, path: str, body: bytes = b"") -> bytes:
    # An HTTP/1.0 reply is never chunked, and ends when the connection closes.
    head = (
        f"{method} {path} HTTP/1.0\r\n"
        f"Host: {LOOPBACK}:{address.port}\r\n"
        f"Authorization: Bearer {address.token}\r\n"
        "Content-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


def decode_response(received: bytes, has_body: bool) -> Response:
    if not received:
        raise ConnectionError("closed without a reply")
    head, _, body = received.partition(b"\r\n\r\n")
    if not (head.startswith(b"HTTP/1.") and head[9:12].isdigit()):
        return Response(0, b"")
    for line in head.lower().split(b"\r\n"):
        name, _, value = line.partition(b": ")
        if has_body and name == b"content-length" and value.isdigit() and len(body) < int(value):
            raise ConnectionError("the reply was cut short")
    return Response(int(head[9:12]), body)
