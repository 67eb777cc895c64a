"""The device that a process computes on."""

import torch


def local_device(wanted: str = "auto") -> torch.device:
    """This process's device. A cluster's driver may lack the GPUs that its workers have."""
    return torch.device("cuda" if wanted != "cpu" and torch.cuda.is_available() else "cpu")


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware supports bfloat16. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # AMX processors have AVX-512's bfloat16 too.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
