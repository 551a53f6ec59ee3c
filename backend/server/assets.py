"""Uploads that are stored by the SHA-256 of their content, so that a client sends each only once."""

import hashlib
from collections import OrderedDict

from backend.errors import SurfdError

MAX_STORED_BYTES = 256 * 2**20


class AssetStore:
    """A least-recently-used cache in memory. Only the event loop's thread accesses it."""

    def __init__(self, capacity_bytes: int = MAX_STORED_BYTES) -> None:
        self._capacity_bytes = capacity_bytes
        self._stored_bytes = 0
        self._contents: OrderedDict[str, bytes] = OrderedDict()

    def add_asset(self, sha256: str, content: bytes) -> None:
        if (actual := hashlib.sha256(content).hexdigest()) != sha256:
            raise SurfdError(f"The content's SHA-256 is {actual}, but the URL names {sha256}.")
        if self.find_asset(sha256) is None:
            self._contents[sha256] = content
            self._stored_bytes += len(content)
        while self._stored_bytes > self._capacity_bytes:
            self._stored_bytes -= len(self._contents.popitem(last=False)[1])

    def find_asset(self, sha256: str) -> bytes | None:
        """Return the content and mark it as recently used, or return None if it is not stored."""
        if sha256 in self._contents:
            self._contents.move_to_end(sha256)
        return self._contents.get(sha256)

    def get_asset(self, sha256: str) -> bytes:
        if (content := self.find_asset(sha256)) is None:
            raise SurfdError(f"No asset with the hash {sha256} is stored. Upload it again.")
        return content
