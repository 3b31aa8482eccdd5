"""What stays in its place in the image while the scene goes by: text, a gripper, dirt."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Mask
from aquamds_ros.mapping.views import ViewStore
from aquamds_ros.odometry.images import GREY

_FEWEST_VIEWS, _MOST_VIEWS = 6, 100
_STEADY = 0.6  # share of the local contrast's power that is the same in all views
_REACH = 0.025  # of the image's width; digits that change lie between those that do not


def scene_mask(views: ViewStore, view_ids: list[int]) -> Mask:
    """True where the views show the scene."""
    chosen = view_ids[:: len(view_ids) // _MOST_VIEWS + 1]
    total, power = np.zeros((2, *views.read(chosen[0], "grey")[0].shape), np.float32)
    if len(chosen) < _FEWEST_VIEWS:
        return total == 0
    for view_id in chosen:
        detail = views.read(view_id, "grey")[0].astype(np.float32) - GREY
        total += detail
        power += detail**2
    steady = cv2.blur(total**2, (5, 5)) > _STEADY * len(chosen) * (
        cv2.blur(power, (5, 5)) + 100 * len(chosen)
    )
    side = 2 * round(_REACH * steady.shape[1]) + 1
    joined = cv2.morphologyEx(
        steady.astype(np.uint8), cv2.MORPH_CLOSE, np.ones((side // 2, 2 * side))
    )
    return cv2.dilate(joined, np.ones((side // 3 + 1,) * 2)) == 0
