"""A folder of photos with a log, a fish, burnt-in text and a photo of somewhere else."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from PIL import Image

from aquamds_ros.core.camera import Camera
from aquamds_ros.io.calibration import read_camera, write_calibration
from aquamds_ros.io.images import read_image, write_image
from support.maps import align, read_mesh, read_raster, read_summary, read_trajectory
from support.seabed import ALTITUDE, Seabed, looking_down, tum_rows

CAMERA = Camera(288, 216, 260, 260, 140, 110, (-0.12, 0.02, 0, 0, 0))
RED = (255, 0, 0)


@pytest.fixture(scope="module")
def dive(aquamds_map, tmp_path_factory):
    folder, seabed = tmp_path_factory.mktemp("dive"), Seabed(3)
    poses = [looking_down(0.25 * n, 0.1 * np.sin(n), 0.03) for n in range(9)]
    times, log = 100 + 2.5 * np.arange(9), "image,time,altitude\n"
    for n, pose in enumerate(poses):
        rgb = seabed.render(CAMERA, pose)
        cv2.ellipse(rgb, (30 + 28 * n, 150 - 9 * n), (14, 6), 20, 0, 360, RED, -1)
        cv2.putText(rgb, "ROV 7 2024", (8, 24), cv2.FONT_HERSHEY_SIMPLEX, 0.6, RED, 2)
        exif = Image.Exif()
        exif[274] = 6 if n == 4 else 1  # as a camera that looks down tags some
        Image.fromarray(rgb).save(folder / f"{n}.jpg", quality=95, exif=exif)
        log += f"{n}.jpg,{times[n]},{ALTITUDE - seabed.height(*pose.translation[:2]):.2f}\n"
    write_image(folder / "9.jpg", Seabed(1, seed=1).render(CAMERA, poses[0]))
    (folder / "log.csv").write_text(log)
    write_calibration(folder / "lens.yaml", CAMERA)
    options = "--log", folder / "log.csv", "--calibration", folder / "lens.yaml"
    status = aquamds_map(folder, out := folder / "map", *options)
    fit = align(read_trajectory(out), tum_rows(times, poses))
    return SimpleNamespace(**locals(), report=read_summary(out)["maps"][0])


def test_the_path_has_the_logs_times_and_unit(dive):
    assert list(read_trajectory(dive.out)[:, 0]) == list(dive.times)
    assert dive.fit.path_error < 0.003
    assert dive.fit.scale == pytest.approx(1, abs=0.02)
    assert dive.report["in_metres"] and 0.02 < dive.report["scale_error"] < 0.06
    assert read_camera(dive.out / "camera.yaml") == CAMERA


def test_the_stray_photo_is_named(dive):
    assert dive.status == 3
    assert read_summary(dive.out)["losses"] == ["could not be placed: 9"]


def test_the_mesh_is_the_seabed_in_one_piece_facing_up(dive):
    from scipy.sparse import coo_matrix
    from scipy.sparse.csgraph import connected_components

    vertices, faces, _, comment = read_mesh(dive.out)
    x, y, z = dive.fit.transform(vertices).T
    assert comment == "unit: metre"
    assert np.median(np.abs(z - dive.seabed.height(x, y))) < 0.015
    first, second, third = vertices[faces.T]
    assert np.mean(np.cross(second - first, third - first)[:, 2] > 0) > 0.95
    edges = coo_matrix((np.ones(len(faces)), faces[:, :2].T), (len(vertices),) * 2)
    assert np.bincount(connected_components(edges, directed=False)[1]).max() > 0.9 * len(vertices)
    assert 1.01 < dive.report["rugosity"] < 1.25  # the truth is 1.03


def test_the_map_labels_its_photos_with_their_true_depth(dive, tmp_path):
    pytest.importorskip("trimesh")
    from aquamds_training import labels
    from aquamds_training.label_map import label_map

    label_map(dive.folder, dive.out, tmp_path)
    assert not (tmp_path / "9.jpg").exists()
    for n in (2, 4):
        assert read_image(tmp_path / f"{n}.jpg").shape[1::-1] == CAMERA.size
        depth = labels.read_label(labels.depth_path(tmp_path / f"{n}.jpg", labels.MEASURED))
        known = np.isfinite(depth)
        looks = np.dstack([CAMERA.rays(labels.SIZE), np.ones_like(depth)])[known]
        misses = []
        for guess in (depth[known], np.ones(known.sum())):  # the label, and a flat map
            for_each_unit = []
            for unit in ALTITUDE * np.linspace(0.8, 1.2, 81):
                x, y, z = dive.poses[n].transform(looks * unit * guess[:, None]).T
                for_each_unit.append(np.abs(z - dive.seabed.height(x, y)).mean())
            misses.append(min(for_each_unit))
        assert known.mean() > 0.8 and misses[0] < 0.4 * misses[1]


def test_the_rasters_lie_where_their_tags_say(dive):
    heights, x, y, unit = read_raster(dive.out / "elevation.tif")
    known = np.isfinite(heights)
    x, y, z = dive.fit.transform(np.dstack([x, y, heights])[known]).T
    assert unit == "unit: metre"
    assert np.median(np.abs(z - dive.seabed.height(x, y))) < 0.015
    assert known.sum() * dive.report["resolution"] ** 2 == pytest.approx(dive.report["area"])

    rgba, x, y, _ = read_raster(dive.out / "orthomosaic.tif")
    world = dive.fit.transform(np.dstack([x, y, np.nan_to_num(heights)]))
    truth = dive.seabed.grey(world[..., 0], world[..., 1])
    assert np.corrcoef(rgba[known, 1], truth[known])[0, 1] > 0.8


def test_the_fish_and_the_text_stay_out(dive):
    rgba, x, y, _ = read_raster(dive.out / "orthomosaic.tif")
    vertices, _, colours, _ = read_mesh(dive.out)
    shown = rgba[..., 3] > 0
    for rgb, points in ((rgba[shown], np.dstack([x, y, 0 * x])[shown]), (colours, vertices)):
        redness = rgb[:, 0].astype(int) - rgb[:, 1]
        red = redness > np.median(redness) + 70
        # Near the ends, a place is in one or two photos, and nothing says which has the fish.
        along = dive.fit.transform(points)[:, 0]
        assert red[(along > 0.1) & (along < 1.9)].mean() < 0.0005  # 1.5% of each photo is red
        assert red.mean() < 0.003


def test_colmap_opens_the_model_with_the_photos_names(dive):
    import pycolmap

    model = pycolmap.Reconstruction(dive.out / "colmap")
    centres = [model.find_image_with_name(f"{n}.jpg").projection_center() for n in range(9)]
    np.testing.assert_allclose(centres, read_trajectory(dive.out)[:, 1:4], atol=1e-5)
    assert model.compute_mean_reprojection_error() < 0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--length", "3.jpg", 1, 1, 500, 9, 1], "outside the 288 x 216 image"),
        (["--length", "30.jpg", 1, 1, 50, 9, 1], "no photos are called 30.jpg"),
        (["--length", "3", 1, 1, 50, 9, "1m"], "five numbers"),
        (["--log", "image,altitude\nother.jpg,2"], "names none of the photos"),
        (["--log", "time,altitude\n1,2"], "an `image` column"),
    ],
)
def test_a_reference_that_does_not_fit_is_refused_at_once(dive, tmp_path, capsys, options, cause):
    if options[0] == "--log":
        (tmp_path / "log.csv").write_text(options[1])
        options = ["--log", tmp_path / "log.csv"]
    assert dive.aquamds_map(dive.folder, tmp_path / "map", *options) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "map").exists()


def test_a_finished_map_is_not_replaced(dive, capsys):
    assert dive.aquamds_map(dive.folder, dive.out, *dive.options) == 1
    assert "--overwrite" in capsys.readouterr().err
