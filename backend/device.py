"""Selection of the device and the precision that the networks run at."""

import sys

import torch

from backend.errors import SurfdError, summarize_error


def select_device(name: str | None = None) -> torch.device:
    """Return device `name` ("cpu", "cuda", "cuda:N" or "mps"), or the fastest that works if it is None."""
    cuda_names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    names = [*(["cuda"] if cuda_names else []), *cuda_names]
    names += [*(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    is_automatic = name in (None, "auto")
    selected = names[0] if is_automatic else str(name).lower()
    if selected not in names:
        raise SurfdError(f"There is no device {name!r} here; choose {' or '.join(names)}.")
    try:
        # A card that this PyTorch build has no kernels for is still listed as available.
        (torch.ones(2, device=selected) * 2).sum().item()
    except RuntimeError as error:
        message = f"This PyTorch build cannot run on {selected} ({summarize_error(error)})"
        if not is_automatic:
            raise SurfdError(f"{message}; choose cpu.") from error
        print(f"surfd: {message}, so the CPU is used.", file=sys.stderr)
        selected = "cpu"
    return torch.device(selected)


def has_native_bf16(device: torch.device) -> bool:
    """Emulated bf16 does not count, because it is slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    capabilities = torch.cpu.get_capabilities()
    return device.type == "cpu" and any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))


def enable_mixed_precision(device: torch.device) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=has_native_bf16(device))
