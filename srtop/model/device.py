"""The device that torch computes on."""

import torch

from srtop.errors import SrtopError


def has_gpu() -> bool:
    return torch.cuda.is_available()


def get_gpu_memory() -> int:
    """Return the bytes of the smallest visible GPU, or 0 if torch cannot use CUDA."""
    indices = range(torch.cuda.device_count() if has_gpu() else 0)
    return min((torch.cuda.get_device_properties(i).total_memory for i in indices), default=0)


def select_device(name: str | None = None) -> torch.device:
    """Return the device `name`. The default is the current CUDA device, or else the CPU."""
    if name is None:
        return torch.device(f"cuda:{torch.cuda.current_device()}" if has_gpu() else "cpu")
    gpu_names = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    choices = ["cpu", "cuda", *gpu_names] if gpu_names else ["cpu"]
    if name not in choices:
        raise SrtopError(f"This machine has no device {name!r}. Choose from: {', '.join(choices)}.")
    return torch.device(name)


def prefers_int8(device: torch.device) -> bool:
    """Return whether `device` is an x86 CPU without AMX, where int8 training is the fastest."""
    capabilities = torch.cpu.get_capabilities()
    is_x86 = device.type == "cpu" and bool(capabilities.get("avx2"))
    return is_x86 and not capabilities.get("amx_bf16")


def has_native_bf16(device: torch.device) -> bool:
    """Return whether `device` multiplies bf16 matrices without emulation."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return any(map(torch.cpu.get_capabilities().get, ["avx512_bf16", "amx_bf16"]))
