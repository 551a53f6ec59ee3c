"""Interpreter settings for the processes that the backend owns: the CLI and the server's worker."""

import atexit
import gc
import os


def configure_process() -> None:
    """Set the OpenMP wait policy and the garbage collector's threshold. Call before importing PyTorch."""
    # Spin-waiting threads are three times slower on cores that are shared with Blender.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # PyTorch and CLIP create about a million objects on import, which each collection would traverse.
    gc.set_threshold(100_000)
    atexit.register(_skip_final_collection)


def _skip_final_collection() -> None:
    gc.freeze()
    # Triton and libigl report every frozen object as a leak on stderr after the exit handlers have run.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
