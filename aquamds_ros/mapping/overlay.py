"""What stays in its place in the image while the scene goes by: text, a gripper, dirt.

The runtime's FixedPixels compares frames a moment apart. This has the whole dive, and takes photos.
"""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Mask, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.mapping.views import ViewStore
from aquamds_ros.odometry.images import GREY, tracking_image

_FEWEST_VIEWS, _MOST_VIEWS = 6, 30
_STEADY = 0.6  # share of the local contrast's power that is the same in all views
_FAINT = 10.0**2  # a power in the tracking image that says nothing
_REACH = 0.05  # of the image's width; digits that change lie between those that do not


def scene_mask(views: ViewStore, view_ids: list[int]) -> Mask:
    """True where the views show the scene."""
    chosen = view_ids[:: len(view_ids) // _MOST_VIEWS + 1]
    width, height = size_of(views.read(chosen[0], "grey")[0])
    if len(chosen) < _FEWEST_VIEWS:
        return np.ones((height, width), bool)
    total, power = np.zeros((2, height, width, 3), np.float32)
    for view_id in chosen:
        channels = cv2.split(shrink(views.enhanced(view_id), (width, height)))
        detail = cv2.merge(list(map(tracking_image, channels))).astype(np.float32) - GREY
        total += detail
        power += detail**2
    steady_power, all_power = cv2.blur(total**2, (5, 5)), cv2.blur(power, (5, 5))
    limit = _STEADY * len(chosen) * (all_power + _FAINT * len(chosen))
    steady = (steady_power > limit).max(2).astype(np.uint8)
    side = round(_REACH * width) | 1
    joined = cv2.morphologyEx(steady, cv2.MORPH_CLOSE, np.ones((side // 2 | 1, 2 * side + 1)))
    return cv2.dilate(joined, np.ones((side // 2 | 1,) * 2)) == 0
