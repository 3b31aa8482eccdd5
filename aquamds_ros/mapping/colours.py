"""The surface's colours, by two-band blending.

Coarse colour is the mean of all views, so no seam shows. Detail is the best view's, so it is sharp.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.mapping.depth_maps import CACHED, PIXELS, TOLERANCE, DepthMaps
from aquamds_ros.mapping.exposure import fit_exposure
from aquamds_ros.mapping.progress import in_parallel
from aquamds_ros.mapping.rectified import as_rows, project, sample

MOST_ZOOM = 6  # mosaic pixels to a voxel
_COARSE = 4.0  # the blur that parts the bands, in a depth map's pixels
_SHARPNESS = 4  # the power of the weights for detail
_DOUBTED = 0.1  # the weight of a pixel whose depth was not kept: it may show a fish
_HIDDEN = 1e-4  # and of one that shows something nearer, for places that no view shows better
_DISSENT = 25.0  # levels from the views' consensus, at which a view's weight is a quarter
_TINY = np.float32(1e-30)
_EXPOSURE_POINTS = 300  # of each view


class _Layers(NamedTuple):
    fine: Bytes  # `zoom` times a depth map's size
    small: Floats  # RGB, and the depth
    coarse: Floats  # RGB, and the weight


class _Blend(NamedTuple):
    coarse: Floats
    view_ids: list[int]
    shares: Floats  # of the detail, one map a view
    pixels: list[Floats]
    small: Floats  # each view's colours
    view_coarse: Floats


class Painter:
    def __init__(self, depths: DepthMaps) -> None:
        self._depths, self._camera = depths, depths.camera
        view_ids = depths.view_ids
        width = max(size_of(depths.views.enhanced(view_ids[0])))
        self.zoom = int(np.clip(round(width / PIXELS + 0.1), 1, MOST_ZOOM))
        observed = in_parallel(self._observe, view_ids, "evening out colours")
        points, places, colours = (np.concatenate(part) for part in zip(*observed, strict=True))
        rows = np.repeat(np.arange(len(view_ids)), [len(part[0]) for part in observed])
        gains, self._field = fit_exposure(rows, points, places, colours, self._camera.size)
        self._gains = dict(zip(view_ids, gains, strict=True))
        self._layers = lru_cache(maxsize=CACHED)(self._read_layers)

    def paint_vertices(self, view_ids: Sequence[int], points: Floats, normals: Floats) -> Bytes:
        blend = self._blend(view_ids, as_rows(points), as_rows(normals))
        detail = np.einsum("vhw,vhwc->hwc", blend.shares, blend.small - blend.view_coarse)
        return _to_bytes(blend.coarse + detail).reshape(-1, 3)[: len(points)]

    def paint_grid(self, view_ids: Sequence[int], points: Floats) -> Bytes:
        """The colours of h x w x 3 points as seen from above, `zoom` pixels to each."""
        blend = self._blend(view_ids, points, np.array([0, 0, 1], np.float32))
        size = self.zoom * points.shape[1], self.zoom * points.shape[0]
        rest = blend.coarse - np.einsum("vhw,vhwc->hwc", blend.shares, blend.view_coarse)
        colours = cv2.resize(rest, size)
        for view_id, share, pixels in zip(blend.view_ids, blend.shares, blend.pixels, strict=True):
            if share.any():
                fine_pixels = cv2.resize((pixels + 0.5) * self.zoom - 0.5, size)
                fine = sample(self._layers(view_id).fine, fine_pixels, cv2.BORDER_REPLICATE)
                shares = cv2.cvtColor(cv2.resize(share, size), cv2.COLOR_GRAY2RGB)
                cv2.accumulateProduct(fine.astype(np.float32), shares, colours)
        return _to_bytes(colours)

    def _blend(self, view_ids: Sequence[int], points: Floats, normals: Floats) -> _Blend:
        weights, pixels, small, coarse = zip(
            *(self._look(i, points, normals) for i in view_ids), strict=True
        )
        weight, colours, coarse_colours = np.array(weights), np.array(small), np.array(coarse)
        best = weight.max(0) + _TINY
        weight = weight / best
        weight *= _agreement(colours, coarse_colours, weight > 0.01)
        weight /= weight.max(0) + _TINY
        shares = weight**_SHARPNESS
        shares[shares < 0.05] = 0
        shares /= shares.sum(0) + _TINY
        weight /= weight.sum(0) + _TINY
        mean = np.einsum("vhw,vhwc->hwc", weight, coarse_colours)
        return _Blend(mean, list(view_ids), shares, list(pixels), colours, coarse_colours)

    def _look(self, view_id: int, points: Floats, normals: Floats) -> tuple[Floats, ...]:
        """How well a view shows each point, where, and in what colours."""
        pose, layers = self._depths.sparse.poses[view_id], self._layers(view_id)
        pixels, z = project(self._camera, pose, points)
        small, coarse = (sample(maps, pixels, cv2.BORDER_REPLICATE) for maps in layers[1:])
        rays = pose.translation.astype(np.float32) - points
        squares = np.einsum("hwc,hwc->hw", rays, rays)
        facing = np.einsum("...c,...c->...", rays, normals) / np.sqrt(squares)
        hidden = z - small[..., 3] > 2 * TOLERANCE * z
        weight = coarse[..., 3] * facing.clip(0.05, 1) / squares**2
        weight[hidden] *= _HIDDEN
        return weight, pixels, small[..., :3], coarse[..., :3]

    def _rectified(self, view_id: int, zoom: int) -> Bytes:
        rgb = self._depths.views.enhanced(view_id)
        if (ratio := zoom * PIXELS / max(size_of(rgb))) < 0.7:
            rgb = shrink(rgb, (round(ratio * rgb.shape[1]), round(ratio * rgb.shape[0])))
        return self._depths.rectify(rgb, zoom)

    def _observe(self, view_id: int) -> tuple[Floats, Floats, Floats]:
        sparse = self._depths.sparse
        seen = sparse.seen[view_id]
        # Every view picks the same points.
        chosen = np.flatnonzero(
            seen.ids % (len(sparse.points) // (_EXPOSURE_POINTS * len(sparse.poses)) + 1) == 0
        )
        chosen = chosen if len(chosen) else np.arange(1)
        points = seen.points[None, chosen].astype(np.float32)
        pixels, _ = project(self._camera, sparse.poses[view_id], points)
        blurred = cv2.GaussianBlur(self._rectified(view_id, 1), (0, 0), _COARSE / 2)
        colours = sample(blurred, pixels, cv2.BORDER_REPLICATE)[0]
        return seen.ids[chosen], (2 * pixels[0] / self._camera.size - 1).clip(-1, 1), colours

    def _read_layers(self, view_id: int) -> _Layers:
        fine = self._rectified(view_id, self.zoom)
        gain = cv2.resize(self._field * self._gains[view_id], size_of(fine))
        fine = cv2.multiply(fine, gain, dtype=cv2.CV_8U)
        small = cv2.resize(fine, self._camera.size, interpolation=cv2.INTER_AREA).astype(np.float32)
        depth, weight, confirmed = self._depths.checked(view_id)
        depth = np.where(confirmed, depth, 2 * depth)  # a guess hides nothing
        kept = cv2.blur(cv2.erode((weight > 0).astype(np.float32), np.ones((3, 3))), (5, 5))
        trust = (_DOUBTED + kept**2) * self._depths.scene
        # What is doubted or burnt in must not bleed into the coarse colour beside it.
        sums = cv2.GaussianBlur(np.dstack([small * trust[..., None], trust]), (0, 0), _COARSE)
        coarse = sums[..., :3] / (sums[..., 3:] + np.float32(1e-9))
        return _Layers(
            fine, np.dstack([small, depth]), np.dstack([coarse, trust * self._depths.feather])
        )


def _agreement(colours: Floats, coarse: Floats, good: Floats) -> Floats:
    """Less weight for a view that differs from the good ones' consensus, found by IRLS.

    The colour round about has a vote too, which settles a tie against a fish.
    """
    votes = good.astype(np.float32)
    around = np.einsum("vhw,vhwc->hwc", votes, coarse) / (votes.sum(0) + _TINY)[..., None]
    weights, prior = votes, 1.0
    for _ in range(2):
        total = np.einsum("vhw,vhwc->hwc", weights, colours) + prior * around
        offsets = colours - total / (weights.sum(0) + prior + _TINY)[..., None]
        agreement = 1 / (1 + np.einsum("vhwc,vhwc->vhw", offsets, offsets) / (3 * _DISSENT**2)) ** 2
        weights, prior = votes * agreement, 0.0
    return agreement


def _to_bytes(colours: Floats) -> Bytes:
    return cv2.convertScaleAbs(np.maximum(colours, 0))
