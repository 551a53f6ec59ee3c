"""The process group that torchrun starts, on any number of hosts. Without torchrun it has one rank."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
from torch import distributed

RANK = int(os.environ.get("RANK", 0))
WORLD_SIZE = int(os.environ.get("WORLD_SIZE", 1))
IS_MAIN_PROCESS = RANK == 0


@contextmanager
def init_process_group(device: torch.device) -> Iterator[None]:
    if WORLD_SIZE == 1:
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # The timeout covers the main process's data preparation.
    backend = "nccl" if device.type == "cuda" and distributed.is_nccl_available() else "gloo"
    distributed.init_process_group(backend, timeout=timedelta(days=7))
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def main_process_first() -> Iterator[None]:
    """Run the block in the main process first, so that the others find its files cached."""
    if not IS_MAIN_PROCESS:
        distributed.barrier()
    yield
    if IS_MAIN_PROCESS and WORLD_SIZE > 1:
        distributed.barrier()
