"""Closing loops whose drift is too large for COLMAP to merge their points by itself."""

import numpy as np
import pycolmap

from aquamds_ros.mapping.adjustment import MAX_ERROR, adjust, drop_outliers
from aquamds_ros.mapping.colmap import SparseMap
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES

_MOST_DRIFT = 0.1  # of the path between two views; more than that is a place that looks alike
_MOST_LOST = 0.02  # share of all observations that closing the loops may turn into outliers


def close_loops(
    model: pycolmap.Reconstruction, graph: pycolmap.CorrespondenceGraph
) -> pycolmap.Reconstruction:
    """Merge points that were mapped twice and adjust. If the map resists, leave it as it was."""
    twins = _mapped_twice(SparseMap(model), graph)
    if not twins:
        return model
    closed = pycolmap.Reconstruction(model)
    point_ids = sorted(model.point3D_ids())
    for pair in twins:
        ids = [point_ids[row] for row in pair]
        if all(map(closed.exists_point3D, ids)):
            closed.merge_points3D(*ids)
    adjust(closed, loss="SOFT_L1", iterations=50)
    adjust(model, iterations=5)
    for either in (model, closed):
        drop_outliers(either, 2 * MAX_ERROR)
    lost = 1 - closed.compute_num_observations() / model.compute_num_observations()
    return closed if lost <= _MOST_LOST else model


def _mapped_twice(sparse: SparseMap, graph: pycolmap.CorrespondenceGraph) -> list[list[int]]:
    """Pairs of points, from views whose matched keypoints mostly belong to different points."""
    centres = np.array([pose.translation for pose in sparse.poses.values()])
    steps = np.linalg.norm(np.diff(centres, axis=0, prepend=centres[:1]), axis=1)
    travelled = dict(zip(sparse.poses, steps.cumsum(), strict=True))
    twins = []
    for pair_id in sorted(graph.image_pairs()):
        views = pycolmap.pair_id_to_image_pair(pair_id)
        matches = graph.extract_matches_between_images(*views)
        rows = np.column_stack(
            [
                sparse.points_at(view, keypoints)
                for view, keypoints in zip(views, matches.T, strict=True)
            ]
        )
        rows = rows[(rows >= 0).all(1)]
        apart = rows[rows[:, 0] != rows[:, 1]]
        if len(apart) < max(FEWEST_MATCHES // 2, len(rows) / 2):
            continue
        gaps = sparse.points[apart[:, 0]] - sparse.points[apart[:, 1]]
        drift = np.median(gaps, 0)
        if np.linalg.norm(drift) < _MOST_DRIFT * abs(travelled[views[0]] - travelled[views[1]]):
            scatter = np.linalg.norm(gaps - drift, axis=1)
            twins += apart[scatter <= 3 * np.median(scatter)].tolist()
    return twins
