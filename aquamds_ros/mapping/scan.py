"""One pass over the input: track video with the runtime's odometry, and keep the views."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from aquamds_ros.core.arrays import Bytes, Floats, Size, size_of
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.depth_map import DepthMap
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.images import shrink
from aquamds_ros.core.pixels import rescale_pixels
from aquamds_ros.inference.model import MAP_SIZE, WORK_SIZE, Geometry, Restoration
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.io.sources import Frame
from aquamds_ros.mapping.features import describe
from aquamds_ros.mapping.footage import Footage, time_of
from aquamds_ros.mapping.progress import progress
from aquamds_ros.mapping.views import View, ViewStore
from aquamds_ros.odometry.images import tracking_image
from aquamds_ros.odometry.odometry import Odometry
from aquamds_ros.odometry.state import OdometryState

# Pixels across the longer side, at most. Video's tracks give the precision, so its SIFT is coarse.
_WORKING, _TRACKING, _VIDEO_SIFT, _PHOTO_COLOUR = 800, 512, 448, 1536
_PHOTO_FEATURES, _VIDEO_FEATURES = 2000, 1000
_VIEW_FLOW = 0.05  # of the image's width, that the median track moves between views
_VIEW_SHARE = 0.5  # or of the last view's tracks that are left
_LOST_INTERVAL = 0.5  # seconds between views while nothing is tracked

Network = Callable[[], tuple[Restoration, Geometry]]


def _within(size: Size, pixels: int) -> Size:
    ratio = min(pixels / max(size), 1)
    return max(round(size[0] * ratio), 1), max(round(size[1] * ratio), 1)


def working_camera(camera: Camera) -> Camera:
    """What the sparse model is made in, so that its thresholds in pixels suit any input."""
    return camera.resized(_within(camera.size, _WORKING))


class Scan:
    def __init__(self, footage: Footage, backend: Backend, views: ViewStore, wanted: float) -> None:
        """The video frame at `wanted` seconds becomes a view in any case."""
        self._footage, self._backend, self._views, self._wanted = footage, backend, views, wanted
        self._camera = working_camera(footage.camera)
        self._odometry = Odometry(self._camera)
        self._first_segment = len(views)  # above those of a run that was stopped
        self._last: OdometryState | None = None  # at the last view
        self._between: list[tuple[float, float, Floats, Floats]] = []
        self._unsaved: Callable[[], None] | None = None  # keeps the last tracked frame as a view
        self.faults: list[str] = []

    def run(self) -> None:
        """Goes on after the last view, if there are any."""
        footage, selection = self._footage, self._footage.selection
        kept = {view.name for view in self._views}
        if kept and not footage.photos:
            selection = selection._replace(start=self._views[len(kept)].position + 1e-6)
        with progress(None, "reading", footage.count and footage.count // selection.stride) as bar:
            for event in footage.events(selection):
                if isinstance(event, InputError):
                    self.faults.append(str(event))
                elif isinstance(event, Frame):
                    bar.update()
                    if event.name not in kept:
                        (self._add_photo if footage.photos else self._track)(event)
        self._end_segment()

    def _add_photo(self, frame: Frame) -> None:
        frame = frame._replace(rgb=shrink(frame.rgb, _within(size_of(frame.rgb), _PHOTO_COLOUR)))
        self._keep(frame, self._grey(frame.rgb), partial(self._infer, frame.rgb), None)

    def _track(self, frame: Frame) -> None:
        grey, network = self._grey(frame.rgb), cache(partial(self._infer, frame.rgb))
        state = self._odometry.update(
            grey, frame.time, lambda: _prior(network()[1]), self._footage.mask
        )
        keep = partial(self._keep, frame, grey, network, state)
        if state is None or (self._last and self._last.segment != state.segment):
            self._end_segment()
        if state is None:
            since = frame.time - self._views[len(self._views)].position if len(self._views) else 0
            if since > _LOST_INTERVAL and self._odometry.window is None:
                keep()
            return
        is_wanted = frame.time >= self._wanted - self._footage.interval / 2
        if is_wanted:
            self._wanted = math.inf
        if is_wanted or self._last is None or (state.is_keyframe and self._has_moved(state)):
            keep()
        else:
            self._between.append((time_of(frame), frame.time, *state.tracks[:2]))
            self._unsaved = keep

    def _end_segment(self) -> None:
        if self._unsaved:
            self._between.pop()
            self._unsaved()
        self._last = None

    def _has_moved(self, state: OdometryState) -> bool:
        assert self._last
        before, now = self._last.tracks, state.tracks
        _, old, new = np.intersect1d(before.ids, now.ids, return_indices=True)
        if len(old) <= _VIEW_SHARE * len(before.ids):
            return True
        flow = np.median(np.linalg.norm(before.pixels[old] - now.pixels[new], axis=1))
        return bool(flow > _VIEW_FLOW * self._camera.width)

    def _grey(self, rgb: Bytes) -> Bytes:
        return tracking_image(shrink(rgb, _within(self._camera.size, _TRACKING)))

    def _infer(self, rgb: Bytes) -> tuple[Restoration, Geometry]:
        return self._backend.infer(shrink(rgb, WORK_SIZE), self._camera.rays(MAP_SIZE))

    def _keep(
        self, frame: Frame, grey: Bytes, network: Network, state: OdometryState | None
    ) -> None:
        restoration, geometry = network()
        if self._footage.photos:
            image, count = tracking_image(shrink(frame.rgb, self._camera.size)), _PHOTO_FEATURES
        else:
            image, count = shrink(grey, _within(size_of(grey), _VIDEO_SIFT)), _VIDEO_FEATURES
        features = describe(image, count, self._footage.mask)
        segment = self._first_segment + state.segment if state else None
        self._views.add(
            View(len(self._views) + 1, frame.name, time_of(frame), frame.time, segment),
            self._backend.restore(frame.rgb, restoration),
            grey=grey,
            keypoints=rescale_pixels(features.pixels, size_of(image), self._camera.size),
            descriptors=features.descriptors,
            **{name: maps.astype(np.float16) for name, maps in _prior(geometry)._asdict().items()},
            **self._tracks(state),
        )
        self._last, self._between, self._unsaved = state, [], None

    def _tracks(self, state: OdometryState | None) -> dict[str, Floats]:
        if state is None:
            return {"track_pixels": np.empty((0, 2))}
        ids, pixels, depth, _ = state.tracks
        points = np.column_stack([self._camera.unproject(pixels) * depth[:, None], depth])
        return {
            "track_ids": ids,
            "track_pixels": pixels,
            "track_points": state.world_from_camera.transform(points),
            "world_from_camera": state.world_from_camera.matrix,
            "frame_times": np.array([frame[:2] for frame in self._between]).reshape(-1, 2),
            "frame_counts": np.array([len(frame[2]) for frame in self._between], int),
            "frame_ids": np.concatenate([ids[:0], *(frame[2] for frame in self._between)]),
            "frame_pixels": np.vstack([pixels[:0], *(frame[3] for frame in self._between)]),
        }


def _prior(geometry: Geometry) -> DepthMap:
    return DepthMap.from_network(geometry.depth, geometry.confidence, geometry.open_water)
