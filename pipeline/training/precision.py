"""Whether a device computes in bfloat16 itself. Emulating it is slower than float32."""

import torch


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # AMX processors have AVX-512's bfloat16 too.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
