"""Which views may show the same place, by nearest-neighbour voting among their descriptors."""

from collections.abc import Callable, Iterator

import cv2
import numpy as np

from aquamds_ros.core.arrays import Floats

_DIMENSIONS = 32  # of SIFT's 128, after PCA
_MOST_DESCRIPTORS = 400_000  # in the index; a long dive gives fewer of each view
_FEWEST_PER_VIEW = 100
_NEIGHBOURS = 8
_RATIO = 0.75  # a vote needs this share of the squared distance to the last neighbour, or less
_FEWEST_VOTES = 4
_KD_TREES = {"algorithm": 1, "trees": 2}


def similar_views(
    view_ids: list[int], descriptors_of: Callable[[int], Floats]
) -> Iterator[tuple[int, list[int]]]:
    """For each view, the others that it resembles, the likeliest first."""
    count = max(_FEWEST_PER_VIEW, _MOST_DESCRIPTORS // len(view_ids))
    sample = np.vstack([descriptors_of(i)[:500] for i in view_ids[:: len(view_ids) // 20 + 1]])
    if len(sample) < 4 * _DIMENSIONS:
        return
    mean, axes = cv2.PCACompute(sample, np.empty(0), maxComponents=_DIMENSIONS)
    reduced = [(descriptors_of(i)[:count] - mean) @ axes.T for i in view_ids]
    owners = np.repeat(view_ids, [len(rows) for rows in reduced])
    everything = np.vstack(reduced)
    del reduced
    cv2.setRNGSeed(0)
    index = cv2.flann_Index(everything, _KD_TREES)  # type: ignore[attr-defined]
    for view_id in view_ids:
        own = everything[slice(*np.searchsorted(owners, [view_id, view_id + 1]))]
        if not len(own):
            continue
        rows, squares = index.knnSearch(own, _NEIGHBOURS, params={"checks": 32})
        others, votes = np.unique(
            owners[rows[squares < _RATIO * squares[:, -1:]].astype(int)], return_counts=True
        )
        order = np.argsort(-votes, kind="stable")
        likely = (votes[order] >= _FEWEST_VOTES) & (others[order] != view_id)
        yield view_id, others[order][likely].tolist()
