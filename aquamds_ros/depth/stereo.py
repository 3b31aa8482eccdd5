"""Dense depth from two views of a moving camera, as a correction to a guess."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.pixels import pixel_grid, remap
from aquamds_ros.core.pose import Pose
from aquamds_ros.core.warp import reproject
from aquamds_ros.odometry.images import GREY

_REACH = 4  # steps of the sweep to each side of the guess, of at most a pixel of the map each
_WIDEST_STEP = 0.1  # as a share of inverse depth
_WINDOW = (7, 7)
_MOST_MISMATCH = 0.3  # the share of a patch's energy that a match may leave unexplained
_LEAST_TEXTURE = 12.0**2  # mean square levels of the tracking image
_POSE_ERROR = 0.1  # pixels of the map, which no amount of texture averages away
_ERROR_SHARE = 0.3  # of the tracks' reprojection error that a match shares, in those pixels
_SAMPLES = 6  # independent ones in a window
_MOST_STD = 0.15
_PATCH = np.ones((5, 5), np.uint8)


def match(
    camera: Camera,
    image: Bytes,
    neighbour: Bytes,
    neighbour_from_this: Pose,
    guess: DepthMap,
    reprojection_error: float = 0.0,
) -> DepthMap:
    """Depth as the two tracking images measure it; its std is +inf where they do not.

    A sweep along each epipolar line finds the match to a pixel. Its windows lie on the guessed
    surface, so a slant costs nothing. One Lucas-Kanade step on the full images then refines it.
    """
    size = size_of(guess.log_depth)
    start, _ = reproject(camera, guess.log_depth, neighbour_from_this)
    nearer, _ = reproject(
        camera, guess.log_depth - np.float32(np.log1p(_WIDEST_STEP)), neighbour_from_this
    )
    step = nearer - start
    length = cv2.magnitude(*cv2.split(step)) + np.float32(1e-6)
    share = np.minimum(1 / length, 1)
    step *= cv2.merge([share, share])

    small, other = (
        cv2.resize(one, size, interpolation=cv2.INTER_AREA) for one in (image, neighbour)
    )
    steps, moves = _sweep(small, other, start, step)
    found = start + step * cv2.merge([steps, steps])
    along = step / cv2.merge([length * share] * 2)
    shift, shift_std = _refine(image, neighbour, found, along)

    change = steps * share * _WIDEST_STEP + np.clip(shift, -1, 1) * _WIDEST_STEP / length
    std = (
        np.hypot(shift_std, np.float32(max(_ERROR_SHARE * reprojection_error, _POSE_ERROR)))
        * _WIDEST_STEP
        / length
    )
    inside = cv2.inRange(found, (1, 1), (size[0] - 2, size[1] - 2)) > 0
    good = inside & moves & (std < _MOST_STD) & (np.abs(shift) < 1) & (np.abs(steps) < _REACH)
    # A surface matches over an area; a flake of snow or a chance likeness does not.
    good = cv2.morphologyEx(good.view(np.uint8), cv2.MORPH_OPEN, _PATCH).view(bool)
    factor = 1 + np.where(good, change, np.float32(0)).clip(-0.8, None)
    return DepthMap(
        guess.log_depth - np.log(factor), np.where(good, std / factor, np.float32("inf"))
    )


def _sweep(image: Bytes, neighbour: Bytes, start: Floats, step: Floats) -> tuple[Floats, Floats]:
    """The number of steps that matches best, and where that beats not having moved at all."""

    def cost(other: Bytes) -> Floats:
        return cv2.boxFilter(cv2.absdiff(image, other), cv2.CV_16U, _WINDOW, normalize=False)

    # Each cost carries its index in its low bits, so that one minimum finds both.
    best = np.full(image.shape, 0xFFFF, np.uint16)
    for index, steps in enumerate(range(-_REACH, _REACH + 1)):
        costs = cost(remap(neighbour, cv2.scaleAdd(step, steps, start)))
        costs += np.uint16(12 * abs(steps))  # where nothing decides, the guess stands
        np.minimum(best, (costs >> 2 << 4) + np.uint16(index), out=best)
    indices = cv2.medianBlur((best & 15).astype(np.uint8), 5)
    return cv2.blur(indices.astype(np.float32) - _REACH, (3, 3)), cost(neighbour) > best >> 2


def _refine(image: Bytes, neighbour: Bytes, found: Floats, along: Floats) -> tuple[Floats, Floats]:
    """How much further `along` the match lies, in the map's pixels, and that shift's std."""
    size, full = size_of(found), size_of(image)
    zoom = np.diag(np.divide(full, size, dtype=np.float32))
    flow = found - pixel_grid(size)
    reach = 0.25  # pixels of the map to each side, for the derivative
    behind, ahead = (
        remap(
            neighbour,
            cv2.resize(cv2.transform(cv2.scaleAdd(along, side, flow), zoom), full)
            + pixel_grid(full),
        )
        for side in (-reach, reach)
    )
    slope = cv2.subtract(ahead, behind, dtype=cv2.CV_32F)
    own = image.astype(np.float32)
    error = own - cv2.addWeighted(ahead, 0.5, behind, 0.5, 0, dtype=cv2.CV_32F)
    own -= GREY

    def mean(values: Floats) -> Floats:
        return cv2.GaussianBlur(cv2.resize(values, size), (5, 5), 1.5)

    steepness, pull, energy = mean(slope * slope) + 1, mean(slope * error), mean(own * own)
    left = np.maximum(mean(error * error) - pull * pull / steepness, 1)
    std = 2 * reach * np.sqrt(left / (steepness * _SAMPLES))
    std[(left > _MOST_MISMATCH * energy) | (energy < _LEAST_TEXTURE)] = np.inf
    return 2 * reach * pull / steepness, std
