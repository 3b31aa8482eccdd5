"""How a process that handles large frames has its memory allocated."""

import ctypes

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's malloc.h


def keep_freed_memory() -> None:
    """For the whole process, so only commands call it, before they start threads.

    glibc would give each frame's buffers back to the system, and take a fault on each of their
    pages for the next frame: a quarter of the node's time at 1080p.
    """
    if mallopt := getattr(ctypes.pythonapi, "mallopt", None):
        mallopt(_MMAP_THRESHOLD, 2**25)  # its largest value
        mallopt(_TRIM_THRESHOLD, 2**27)
        mallopt(_ARENA_MAX, 1)  # or each thread keeps a heap of its own


def release_freed_memory() -> None:
    """What was kept after a larger frame or a reopened back end would otherwise stay for good."""
    if malloc_trim := getattr(ctypes.pythonapi, "malloc_trim", None):
        malloc_trim(0)
