"""Translates several photos or frames at once."""

from collections.abc import Callable, Iterable, Iterator

import cv2
import torch

from styledial.pipeline.core.threads import cores, map_ahead

MAX_THREADS = 4  # each holds a picture at its full size, several times over


def map_pictures[T, R](
    function: Callable[[T], R], items: Iterable[T], count: int = MAX_THREADS
) -> Iterator[R]:
    """An ordered map over `count` items, during which each thread gets its share of the cores.

    One picture's operations are too small for torch and OpenCV to spread well by themselves.
    """
    threads = min(cores(), MAX_THREADS, count)
    of_torch, of_opencv = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(max(of_torch // threads, 1))
    cv2.setNumThreads(max(of_opencv // threads, 1))
    try:
        yield from map_ahead(function, items, threads)
    finally:
        torch.set_num_threads(of_torch)
        cv2.setNumThreads(of_opencv)
