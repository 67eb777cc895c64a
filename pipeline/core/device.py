"""The device that a process computes on."""

from functools import cache

import torch

from styledial.pipeline.core.errors import UserError

GPU_IN_USE = ("out of memory", "busy or unavailable")  # by another job, which Ray may wait for


def local_device(wanted: str = "auto") -> torch.device:
    """This process's device. A cluster's driver may lack the GPUs that its workers have."""
    if wanted == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    require_working_gpu()
    return torch.device("cuda")


@cache
def require_working_gpu() -> None:
    """torch and Ray also count GPUs whose driver is too old, or for which torch has no code."""
    try:
        torch.ones(1, device="cuda").sum().item()
    except (RuntimeError, AssertionError) as error:  # the latter from a build without CUDA
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        if not any(words in cause for words in GPU_IN_USE):
            raise UserError(
                f"torch {torch.__version__} cannot compute on the GPU: {cause}. Update the NVIDIA "
                "driver, or install a build of torch that suits the driver and the GPU. To use "
                "CPUs, set resources.device to cpu, or CUDA_VISIBLE_DEVICES to an empty value."
            ) from None


def disable_tf32() -> None:
    """By default, a GPU rounds the inputs of float32 convolutions to 10 bits of mantissa."""
    torch.backends.cudnn.allow_tf32 = False


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware supports bfloat16. Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    # AMX processors have AVX-512's bfloat16 too.
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
