"""The HTTP interface to the Python API. docs/http.md describes the protocol."""

PROTOCOL = 1
