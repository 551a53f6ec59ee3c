"""Downloading pretrained weights."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import constants, file_download

from backend.errors import SurfdError
from backend.networks.hub import HubWeights

CONTENT = bytes(range(256)) * 4000


def test_interrupted_download_resumes(tmp_path, monkeypatch):
    offsets = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self, offset=0):
            self.send_response(206 if offset else 200)
            for header in (("Content-Length", len(CONTENT) - offset), ("ETag", "1"), ("X-Repo-Commit", "a")):
                self.send_header(*header)
            self.end_headers()

        def do_GET(self):
            offsets.append(int(self.headers.get("Range", "bytes=0-")[6:-1]))
            self.do_HEAD(offsets[-1])
            self.wfile.write(CONTENT[offsets[-1] :])

    def download_part(url, file, **_):
        file.write(CONTENT[:1000])
        raise OSError("No space left on device")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setattr(
            huggingface_hub, "hf_hub_url", lambda *_: f"http://127.0.0.1:{server.server_port}/w"
        )
        weights = HubWeights("Test", "owner/model", "model.safetensors", 0.001)
        with monkeypatch.context() as patch, pytest.raises(SurfdError, match="No space left"):
            patch.setattr(file_download, "http_get", download_part)
            weights.fetch_path()
        assert weights.find_cached_path() is None
        assert Path(weights.fetch_path()).read_bytes() == CONTENT and offsets == [1000]
        server.shutdown()
