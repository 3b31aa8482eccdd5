"""Adding views to a model one by one, with COLMAP's incremental mapper."""

from collections.abc import Callable

import cv2
import pycolmap

from aquamds_ros.mapping.adjustment import MAX_ERROR, MIN_ANGLE
from aquamds_ros.mapping.bridges import Bridge, pose_from_plane
from aquamds_ros.mapping.correspondences import FEWEST_MATCHES

_FIRST_PAIRS = ((100, 8.0), (50, 4.0), (30, 2.0))  # inliers and degrees of parallax, in turn
_TRIALS = 20  # of each


class Registration:
    def __init__(
        self, model: pycolmap.Reconstruction, cache: pycolmap.DatabaseCache, distortion: bool
    ) -> None:
        """`distortion` says whether to refine it; the focal length waits for the whole model."""
        self._model, self._cache = model, cache
        self._options = _options(distortion)
        self._placing = self._options.get_mapper()
        self._triangulation = self._options.get_triangulation()
        manager = pycolmap.ReconstructionManager()
        self._pipeline = pycolmap.IncrementalPipeline(self._options, cache, manager)
        self._mapper = pycolmap.IncrementalMapper(cache)
        self._tried: set[Bridge] = set()
        self.bridges: list[Bridge] = []

    def run(self, over_flat_ground: bool, on_view: Callable[[], None]) -> None:
        """Triangulate all matches, and register every view that can be."""
        mapper, model = self._mapper, self._model
        mapper.begin_reconstruction(model)
        if model.num_reg_images() or self._initialise():
            for view_id in model.reg_image_ids():
                mapper.triangulate_image(self._triangulation, view_id)
            local = self._options.get_local_bundle_adjustment()
            whole = self._options.get_global_bundle_adjustment()
            size = model.num_reg_images(), model.num_points3D()
            while view_id := self._register() or (over_flat_ground and self._bridge()):
                mapper.triangulate_image(self._triangulation, view_id)
                mapper.iterative_local_refinement(
                    1, 0, self._placing, local, self._triangulation, view_id
                )
                if self._pipeline.check_run_global_refinement(model, *size):
                    mapper.iterative_global_refinement(
                        1, 0, self._placing, whole, self._triangulation
                    )
                    size = model.num_reg_images(), model.num_points3D()
                on_view()
            mapper.complete_and_merge_tracks(self._triangulation)
        mapper.end_reconstruction(False)

    def _initialise(self) -> bool:
        options, status = self._options.get_mapper(), pycolmap.IncrementalPipelineStatus
        for options.init_min_num_inliers, options.init_min_tri_angle in _FIRST_PAIRS:
            self._mapper.reset_initialization_stats()
            for _ in range(_TRIALS):
                found = self._pipeline.initialize_reconstruction(self._mapper, options, self._model)
                if found == status.SUCCESS:
                    return True
                self._mapper.end_reconstruction(True)
                self._mapper.begin_reconstruction(self._model)
                if found == status.NO_INITIAL_PAIR:
                    break
        return False

    def _register(self) -> int:
        """The view that was placed, or 0."""
        likeliest = self._mapper.find_next_images(self._placing, False)
        return next((i for i in likeliest if self._mapper.register_next_image(self._placing, i)), 0)

    def _bridge(self) -> int:
        placed, graph = set(self._model.reg_image_ids()), self._cache.correspondence_graph
        links = []
        for pair_id, count in graph.num_matches_between_all_images().items():
            first, second = pycolmap.pair_id_to_image_pair(pair_id)
            bridge = Bridge(first, second) if first in placed else Bridge(second, first)
            if bridge.known in placed and bridge.new not in placed and bridge not in self._tried:
                links.append((count, bridge))
        for _, bridge in sorted(links, reverse=True):
            self._tried.add(bridge)
            if pose := pose_from_plane(self._model, graph, bridge):
                self._model.frame(bridge.new).rig_from_world = pose
                self._mapper.observation_manager.register_frame(bridge.new)
                self.bridges.append(bridge)
                return bridge.new
        return 0


def _options(distortion: bool) -> pycolmap.IncrementalPipelineOptions:
    """Fewer iterations than COLMAP's, since a full adjustment follows."""
    options = pycolmap.IncrementalPipelineOptions(
        extract_colors=False,
        num_threads=cv2.getNumThreads(),
        random_seed=0,
        ba_refine_focal_length=False,
        ba_refine_extra_params=distortion,
        ba_local_max_num_iterations=8,
        ba_global_max_num_iterations=15,
        ba_global_frames_ratio=1.4,
        ba_global_points_ratio=1.4,
    )
    # Survey photos overlap little, so most points are seen twice, and a photo sees few of them.
    options.triangulation.ignore_two_view_tracks = False
    options.mapper.abs_pose_min_num_inliers = FEWEST_MATCHES
    options.mapper.abs_pose_max_error = 3 * MAX_ERROR
    options.mapper.init_max_forward_motion = 1.0
    options.triangulation.min_angle = options.mapper.filter_min_tri_angle = MIN_ANGLE
    return options
