"""Progress bars, and work shared among threads."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import cv2
from tqdm import tqdm

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def progress(items: Iterable[Item] | None, stage: str, total: int | None = None) -> tqdm:
    """Shown on a terminal only."""
    return tqdm(items, stage, total, leave=False, unit="", disable=None)


def in_parallel(
    work: Callable[[Item], Outcome], items: Sequence[Item], stage: str
) -> list[Outcome]:
    """Use as many threads as OpenCV does, which `--threads` sets."""
    pool = ThreadPoolExecutor(cv2.getNumThreads())
    try:
        return list(progress(pool.map(work, items), stage, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)
