"""Pretrained weights from the Hugging Face hub."""

import zlib
from pathlib import Path
from typing import NamedTuple

import safetensors.torch
from torch import Tensor, nn

from backend.errors import SurfdError, summarize_error

_TIMEOUT = 30  # seconds


class HubWeights(NamedTuple):
    name: str
    repository: str
    file_name: str
    gigabytes: float

    def find_cached_path(self) -> str | None:
        from huggingface_hub import try_to_load_from_cache

        if (own_path := self._get_download_path()).is_file():
            return str(own_path)
        path = try_to_load_from_cache(self.repository, self.file_name)
        return path if isinstance(path, str) else None

    def fetch_path(self) -> str:
        return self.find_cached_path() or self._download()  # avoids a request to the hub at every start

    def load_tensors(self) -> dict[str, Tensor]:
        """Return the weights, memory-mapped. They are downloaded if they are not cached."""
        path = self.fetch_path()
        try:
            return safetensors.torch.load_file(path)
        except (safetensors.SafetensorError, RuntimeError) as error:
            raise SurfdError(f"{self.name}'s weights are damaged; delete {path} and try again.") from error

    def load_into(self, model: nn.Module) -> None:
        model.load_state_dict(self.load_tensors(), assign=True)

    def _get_download_path(self) -> Path:
        from huggingface_hub import constants

        return Path(constants.HF_HUB_CACHE, "surfd", self.repository.replace("/", "--"), self.file_name)

    def _download(self) -> str:
        """Download the file. Unlike `hf_hub_download`, this resumes what an earlier process left."""
        from filelock import FileLock
        from huggingface_hub import get_hf_file_metadata, hf_hub_url
        from huggingface_hub.file_download import http_get

        path = self._get_download_path()
        try:
            # This fails at once when offline, whereas a download keeps retrying.
            metadata = get_hf_file_metadata(hf_hub_url(self.repository, self.file_name), timeout=_TIMEOUT)
            partial_path = path.with_suffix(f".{zlib.crc32(str(metadata.etag).encode()):08x}.part")
            path.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    with partial_path.open("ab") as file:
                        http_get(
                            metadata.location, file, resume_size=file.tell(), expected_size=metadata.size
                        )
                    partial_path.replace(path)
        except Exception as error:  # the hub's HTTP client has its own family of errors
            raise SurfdError(
                f"Cannot download {self.name} ({summarize_error(error)}). "
                f"Its first use needs {self.gigabytes} GB of disk and a connection to huggingface.co."
            ) from error
        return str(path)


CLIP_FILE = HubWeights("CLIP", "timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors", 0.6)
DINO_FILE = HubWeights("DINOv2", "timm/vit_small_patch14_reg4_dinov2.lvd142m", "model.safetensors", 0.1)
