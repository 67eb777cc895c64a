"""Keeps glibc from handing each step's memory back to the kernel and faulting it in again."""

import ctypes
import gc
import platform

import torch

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # the most that every glibc accepts
        mallopt(M_TRIM_THRESHOLD, 2**30)


def release_freed_memory() -> None:
    """Frees the memory of the driver's own small trainings, since the workers need it."""
    gc.collect()
    torch.cuda.empty_cache()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
