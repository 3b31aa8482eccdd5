"""Video with no calibration: finding the lens, breaks, refusals and resuming."""

import numpy as np
import pytest

from aquamds_ros.core.camera import Camera
from aquamds_ros.core.pose import Pose
from aquamds_ros.io.calibration import read_camera
from support.footage import write_video
from support.maps import align, read_mesh, read_raster, read_summary, read_trajectory
from support.seabed import Seabed, looking_down, tum_rows

CAMERA = Camera(256, 192, 160, 160, 127.5, 95.5, (-0.1, 0, 0, 0, 0))  # 65 degrees would be 201
RATE = 10


def film(path, *shots):
    frames = [seabed.render(CAMERA, pose) for seabed, poses in shots for pose in poses]
    write_video(path, frames, range(0, 1000 // RATE * len(frames), 1000 // RATE))
    return path


def interrupt(monkeypatch, owner, name, after):
    """Press Ctrl-C at a later call, and count the calls that were made."""
    original, calls = getattr(owner, name), []

    def counted(*args, **options):
        calls.append(args)
        if len(calls) == after + 1:
            raise KeyboardInterrupt
        return original(*args, **options)

    monkeypatch.setattr(owner, name, counted)
    return calls


def test_a_stopped_run_goes_on_to_find_the_lens_and_a_length(aquamds_map, tmp_path, monkeypatch):
    from aquamds_ros.mapping import depth_maps, views

    seabed, poses = Seabed(2, 0.2), [looking_down(0.04 * n, 0, 0.12) for n in range(30)]
    clip, out = film(tmp_path / "clip.mp4", (seabed, poses)), tmp_path / "map"
    hits = np.dstack(seabed.hits(CAMERA, poses[13]))
    length = "--length", 1.3, 70, 90, 190, 110, np.linalg.norm(hits[90, 70] - hits[110, 190])
    added = interrupt(monkeypatch, views.ViewStore, "add", after=6)
    fused = interrupt(monkeypatch, depth_maps.DepthMaps, "_fuse", after=3)
    assert [aquamds_map(clip, out, *length) for _ in range(3)] == [130, 130, 0]

    (report,) = read_summary(out)["maps"]
    assert len(added) == report["views"] + 1 and len(fused) <= report["views"] + 2
    found = read_trajectory(out)
    np.testing.assert_allclose(found[:, 0], np.arange(30) / RATE, atol=1e-6)
    fit, camera = align(found, tum_rows(found[:, 0], poses)), read_camera(out / "camera.yaml")
    assert fit.path_error < 0.005 and fit.scale == pytest.approx(1, abs=0.03)
    assert report["lens"].startswith("found") and camera.size == CAMERA.size
    assert camera.fx == pytest.approx(160, rel=0.04)
    assert camera.distortion[0] == pytest.approx(-0.1, abs=0.03)
    assert not (out / ".work").exists()


def test_a_cut_gives_two_maps_that_say_what_they_lack(aquamds_map, tmp_path):
    shots = [
        (Seabed(1, seed=seed), [looking_down(0.05 * n) for n in range(count)])
        for seed, count in ((0, 12), (1, 24))
    ]
    aquamds_map(film(tmp_path / "clip.mp4", *shots), out := tmp_path / "map")
    larger, smaller = read_summary(out)["maps"]
    assert read_trajectory(out)[:, 0].min() >= 1.2 > read_trajectory(out / "map-2")[:, 0].max()
    assert larger["frames"] > smaller["frames"] >= 10
    assert "CANNOT DETERMINE" in larger["lens"]
    assert "CANNOT DETERMINE" in (out / "camera.yaml").read_text()
    assert not larger["in_metres"]
    for text in (
        read_mesh(out)[3],
        read_raster(out / "elevation.tif")[3],
        read_raster(out / "orthomosaic.tif")[3],
        (out / "trajectory.tum").read_text(),
        (out / "colmap/unit.txt").read_text(),
    ):
        assert "NOT IN METRES" in text


@pytest.mark.parametrize("turn", [0, 0.025])
def test_no_parallax_is_refused(aquamds_map, tmp_path, capsys, turn):
    poses = [looking_down(0) @ Pose.from_rotation_vector((turn * (n - 8), 0, 0)) for n in range(16)]
    assert aquamds_map(film(tmp_path / "clip.mp4", (Seabed(1), poses)), tmp_path / "map") == 1
    assert "no parallax" in capsys.readouterr().err
    assert not list((tmp_path / "map").iterdir())


def test_a_log_on_another_clock_needs_its_start(aquamds_map, tmp_path, capsys):
    from aquamds_ros.io.sources import Selection
    from aquamds_ros.mapping.footage import Footage
    from aquamds_ros.mapping.log import parse_time, read_log
    from aquamds_ros.mapping.references import LoggedAltitudes
    from aquamds_ros.mapping.trajectory import Placed
    from aquamds_ros.settings import Settings

    clip, log = film(tmp_path / "clip.mp4", (Seabed(1), [looking_down(0)] * 2)), tmp_path / "a.csv"
    log.write_text("time,altitude\n13:05:09,2\n13:05:11,4\n")
    assert aquamds_map(clip, tmp_path / "map", "--log", log) == 1
    assert "--log-start" in capsys.readouterr().err
    footage = Footage(clip, {}, Selection(), Settings())
    logged = LoggedAltitudes(read_log(log), footage, parse_time("13:05:10"))
    assert logged.of([Placed(0.1, 0.1, 1, Pose())], None)[0] == pytest.approx([3.1])
