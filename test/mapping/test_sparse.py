"""Loops, bridges, altitudes and exposure, each on points that are known exactly."""

from types import SimpleNamespace

import numpy as np
import pytest

from support.maps import align, read_summary, read_trajectory
from support.seabed import ALTITUDE, Seabed, looking_down, tum_rows

pycolmap = pytest.importorskip("pycolmap")
from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.calibration import write_calibration
from aquamds_ros.io.images import write_image
from aquamds_ros.mapping.colmap import SparseMap, to_colmap
from aquamds_ros.mapping.exposure import fit_exposure
from aquamds_ros.mapping.loops import close_loops
from aquamds_ros.mapping.metric_scale import from_altitudes

CAMERA = Camera(240, 180, 200, 200, 119.5, 89.5)


def ring(drift, false_loop=False):
    """A circle whose last views show the first ones' ground again, and its matches across that."""
    random, angles = np.random.default_rng(0), np.arange(42) * np.pi / 20
    poses = [looking_down(2 * np.cos(angle), 2 * np.sin(angle)) for angle in angles]
    ground = random.uniform(-0.3, 0.3, (40, 12, 3)) - (0, 0, ALTITUDE)
    ground += np.array([pose.translation for pose in poses[:40]])[:, None]
    warps = [Pose.from_rotation_vector((0, 0, drift * n / 40)) for n in range(42)]
    model, graph = pycolmap.Reconstruction(), pycolmap.CorrespondenceGraph()
    model.add_camera_with_trivial_rig(to_colmap(CAMERA, True))
    for n, pose in enumerate(poses):
        seen = ground[np.arange(n - 1, n + 2) % 40].reshape(-1, 3)
        image = pycolmap.Image(
            str(n), CAMERA.project(pose.inverse().transform(seen)) + 0.5, 1, n + 1
        )
        drifted = (warps[n] @ pose).inverse()
        model.add_image_with_trivial_frame(image, pycolmap.Rigid3d(drifted.matrix[:3]))
        graph.add_image(n + 1, 36)
    for n, k in np.ndindex(42, 12):
        views = [view for view in (n - 1, n, n + 1) if 0 <= view < 42]
        track = [pycolmap.TrackElement(view + 1, 12 * (n - view + 1) + k) for view in views]
        model.add_point3D(warps[n].transform(ground[n % 40, k]), pycolmap.Track(track))
    same = np.repeat(np.arange(36, dtype=np.uint32), 2).reshape(-1, 2)
    graph.add_two_view_geometry(
        1, 21 if false_loop else 41, pycolmap.TwoViewGeometry(inlier_matches=same)
    )
    graph.finalize()
    return model, graph


def gap(model):
    poses = SparseMap(model).poses
    return np.linalg.norm(poses[1].translation - poses[41].translation)


def test_a_loop_with_much_drift_is_closed():
    model, graph = ring(drift=0.2)
    assert gap(model) > 0.35 and gap(close_loops(model, graph)) < 0.02


def test_a_place_that_looks_alike_does_not_fold_the_map():
    model, graph = ring(drift=0, false_loop=True)
    assert close_loops(model, graph) is model


def test_photos_that_overlap_by_a_third_make_one_map(aquamds_map, tmp_path):
    seabed, poses = Seabed(5, relief=0.01), [looking_down(x) for x in (0, 1.15, 2.3, 3.45)]
    for n, pose in enumerate(poses):
        write_image(tmp_path / f"{n}.png", seabed.render(CAMERA, pose))
    write_calibration(lens := tmp_path / "lens.yaml", CAMERA)
    assert aquamds_map(tmp_path, tmp_path / "map", "--calibration", lens) == 0
    assert read_summary(tmp_path / "map")["maps"][0]["bridges"] >= 1
    assert align(read_trajectory(tmp_path / "map"), tum_rows(range(4), poses)).path_error < 0.005


@pytest.mark.parametrize(("reach", "source"), [(0, "the altitude log"), (0.41, "as a DVL's")])
def test_the_kind_of_altimeter_is_told_from_uneven_ground(reach, source):
    def height(x, y):
        return 0.3 * np.cos(2 * x) + 0.3 * np.cos(2 * y)

    x, y = np.random.default_rng(0).uniform((-2, -2), (8, 2), (20_000, 2)).T
    sparse = SimpleNamespace(points=np.column_stack([x, y, height(x, y)]) / 4)
    places, altitudes = np.arange(0, 6, 0.2), []
    for place in places:
        sides, drops = reach * np.array([[1, 1, -1, -1], [1, -1, 1, -1]]), ALTITUDE
        for _ in range(20):
            drops = ALTITUDE - height(place + sides[0] * drops, sides[1] * drops)
        altitudes.append(drops.mean())
    poses = [looking_down(place).scaled(1 / 4) for place in places]
    scale = from_altitudes(sparse, poses, np.array(altitudes))
    assert scale.factor == pytest.approx(4, rel=0.01) and scale.source.endswith(source)
    assert "this dive's" in from_altitudes(sparse, poses, np.tile([1.0, 3], 15))


def test_lamps_and_exposure_are_evened_out():
    random = np.random.default_rng(0)
    views, points = np.indices((6, 200)).reshape(2, -1)
    places, gains = random.uniform(-1, 1, (1200, 2)), random.uniform(0.7, 1.4, (6, 3))
    lamp = np.exp(-0.4 * (places**2).sum(1, keepdims=True))
    colours = random.uniform(100, 200, (200, 3))[points] * gains[views] * lamp
    undo, field = fit_exposure(views, points, places, colours, (101, 101))
    column, row = np.rint((places + 1) * 50).astype(int).T
    even = (colours * undo[views] * field[row, column]).reshape(6, 200, 3)
    assert np.log(even).std(0).mean() < 0.02
