"""Finding corners, and finding them again in another image."""

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Mask, size_of
from aquamds_ros.core.pixels import RING
from aquamds_ros.odometry.images import GREY

_WINDOW = (16, 16)  # OpenCV's SIMD code makes this twice as fast as 15 x 15
_STOP = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.02
_SPACING = 14  # pixels between corners
_BORDER = 6
_LEAST_CORNER = 0.004  # the structure tensor's smaller eigenvalue; noise stays below it
_MOST_DIFFERENCE = 20  # mean grey levels between two views of a patch; unrelated ones have 45
_MOST_ROUND_TRIP = 0.7  # pixels
_SPECK = 40  # levels above everything on the ring round it
_LEAST_MATCHES = 12


def find_corners(image: Bytes, taken: Floats, count: int, scene: Mask | None) -> Floats:
    """Up to `count` Shi-Tomasi corners, n x 2, that lie in `scene` and clear of those `taken`."""
    half = cv2.pyrDown(image)
    size, border = size_of(half), _BORDER // 2 + 1
    free: Bytes = np.full(half.shape, 255, np.uint8)
    if scene is not None:
        free = cv2.resize(scene.view(np.uint8), size, interpolation=cv2.INTER_NEAREST)
    column, row = np.clip(taken / 2, 0, np.subtract(size, 1)).astype(int).T
    free[row, column] = 0
    free = cv2.erode(free, np.ones((_SPACING - 1, _SPACING - 1), np.uint8))
    free[:border] = free[-border:] = free[:, :border] = free[:, -border:] = 0
    free[cv2.cornerMinEigenVal(half, 3) < _LEAST_CORNER] = 0
    # A lone bright speck is more likely marine snow than a mark on the seabed.
    lone = cv2.subtract(half, cv2.dilate(half, RING))
    free[cv2.dilate(lone, np.ones((7, 7), np.uint8)) > _SPECK] = 0
    corners = cv2.goodFeaturesToTrack(half, max(count, 1), 1e-3, _SPACING / 2, mask=free)
    return np.empty((0, 2)) if corners is None else 2.0 * corners.reshape(-1, 2)[:count]


def follow(
    before: Bytes, after: Bytes, pixels: Floats, guesses: Floats, *, carefully: bool
) -> tuple[Floats, Mask]:
    """Where `pixels` of `before` are in `after`, by pyramidal Lucas-Kanade, and which were found.

    Done `carefully`, it first takes out the turn and zoom that the guesses show, and afterwards
    checks each point by following it back.
    """
    if carefully:
        homography = cv2.findHomography(pixels, guesses)[0] if len(pixels) >= 4 else None
        if homography is not None:
            before = cv2.warpPerspective(before, homography, size_of(after), borderValue=GREY)
            pixels = cv2.perspectiveTransform(pixels[None], homography)[0]
    found, good = _lucas_kanade(before, after, pixels, guesses, 2)
    if carefully:
        back, _ = _lucas_kanade(after, before, found, pixels, 1)
        good &= np.linalg.norm(back - pixels, axis=1) < _MOST_ROUND_TRIP
    inside = (found > _BORDER) & (found < np.subtract(size_of(after), 1 + _BORDER))
    return found, good & inside.all(1)


def _lucas_kanade(
    before: Bytes, after: Bytes, pixels: Floats, guesses: Floats, levels: int
) -> tuple[Floats, Mask]:
    found, status, difference = cv2.calcOpticalFlowPyrLK(
        before,
        after,
        pixels.astype(np.float32),
        guesses.astype(np.float32),
        winSize=_WINDOW,
        maxLevel=levels,
        criteria=_STOP,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    return found.astype(float), (status.ravel() > 0) & (difference.ravel() < _MOST_DIFFERENCE)


def guess_by_descriptors(
    before: Bytes, after: Bytes, pixels: Floats, scene: Mask | None
) -> Floats | None:
    """Roughly where `pixels` of `before` are in `after`, however far the view has moved."""
    orb = cv2.ORB.create(1500, nlevels=4, edgeThreshold=16)
    mask = None if scene is None else cv2.resize(scene * np.uint8(255), size_of(after))
    (first, these), (second, those) = (orb.detectAndCompute(one, mask) for one in (before, after))
    if min(len(first), len(second)) < _LEAST_MATCHES:
        return None
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(these, those, k=2)
    matches = [best for best, runner_up in pairs if best.distance < 0.8 * runner_up.distance]
    start = np.array([first[match.queryIdx].pt for match in matches]).reshape(-1, 2)
    end = np.array([second[match.trainIdx].pt for match in matches]).reshape(-1, 2)
    moved = np.linalg.norm(end - start, axis=1) > 2  # what stays put may be text
    if moved.sum() < _LEAST_MATCHES:
        return None
    start, end = start[moved], end[moved]
    # Relief takes true matches well off any one plane, so the threshold is wide.
    homography, inliers = cv2.findHomography(start, end, cv2.RANSAC, 12.0)
    if homography is None or inliers.sum() < _LEAST_MATCHES:
        return None
    start, end = start[inliers.ravel() > 0], end[inliers.ravel() > 0]
    off_plane = end - cv2.perspectiveTransform(start[None], homography)[0]
    nearest = np.linalg.norm(pixels[:, None] - start, axis=2).argmin(1)
    return cv2.perspectiveTransform(pixels[None], homography)[0] + off_plane[nearest]
