"""What the shipped weights must do. benchmarks/quality.py measures how well."""

import json

import cv2
import numpy as np
import pytest

from aquamds_ros import metric_depth
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import WORK_SIZE, grouped
from aquamds_ros.inference.restoration import ceiling_of
from aquamds_ros.scale.tracker import Scale
from support.synthetic import CAMERA


def blank_frames():
    rng = np.random.default_rng(0)
    silt = cv2.resize(rng.normal(1, 0.04, (5, 5)), (640, 480))[..., None] * (110, 115, 90)
    kinds = {
        "black": 0 * silt,
        "dark": 0 * silt + 4,
        "blinded": 0 * silt + 255,
        "silt": silt,
        "blue": 0 * silt + (10, 90, 140),
    }
    noise = rng.normal(0, 2, silt.shape)
    return {
        name: (frame + noise * (name in ("dark", "silt"))).clip(0, 255).astype(np.uint8)
        for name, frame in kinds.items()
    }


@pytest.mark.parametrize("name", blank_frames())
def test_a_frame_that_shows_nothing_is_all_uncertain(pipeline, name):
    result = pipeline(blank_frames()[name])
    assert result.confidence.max() < 0.3
    assert np.isnan(metric_depth(result, CAMERA, Scale(1, ""))).all()


def test_monochrome_stays_grey(pipeline, dive):
    enhanced = pipeline(np.repeat(dive[0][..., 1:2], 3, axis=2)).enhanced
    assert np.ptp(enhanced, axis=2).max() <= 1


def test_the_seabed_loses_its_cast_and_open_water_gains_no_red(pipeline, dive):
    result = pipeline(dive[0], full_resolution=False)
    seabed, water = (
        result.enhanced[130:].mean((0, 1)),
        result.enhanced[np.isinf(result.relative_depth)].mean(0),
    )
    assert np.ptp(seabed) < np.ptp(dive[0][325:].mean((0, 1))) / 3
    assert water[0] < water[1:].min()


def test_a_seabed_recedes_faces_up_and_ends_in_open_water(pipeline, dive):
    result = pipeline(dive[0], CAMERA)
    depth = np.median(result.relative_depth, axis=1)
    assert np.isinf(depth[5])
    assert depth[80] > 1.3 * depth[130] > 1.69 * depth[185]
    assert np.median(result.normals[130:, :, 1]) < -0.7


def test_specks_are_removed_and_a_thin_rope_is_not(pipeline, dive):
    clean = cv2.medianBlur(dive[0], 15)
    marks = {"specks": np.zeros_like(clean), "rope": np.zeros_like(clean)}
    for x, y in np.random.default_rng(0).integers(20, 460, (30, 2)):
        cv2.circle(marks["specks"], (int(x), int(y)), 3, (80,) * 3, -1, cv2.LINE_AA)
    cv2.line(marks["rope"], (100, 0), (400, 479), (60,) * 3, 2, cv2.LINE_AA)
    left = {}
    for name, mark in marks.items():
        change = cv2.absdiff(pipeline(cv2.add(clean, mark)).enhanced, pipeline(clean).enhanced)
        left[name] = change[mark > 20].mean() / mark[mark > 20].mean()
    assert left["specks"] < 0.35
    # The colour gain may dim a bright rope a little, but snow removal must leave it alone.
    assert left["rope"] > 0.7
    roped = cv2.add(clean, marks["rope"])
    outputs = pipeline.backend.outputs(shrink(roped, WORK_SIZE), CAMERA.rays((256, 192)))
    ceiling = ceiling_of(grouped(outputs)[0])
    assert cv2.subtract(roped, cv2.resize(ceiling, CAMERA.size))[marks["rope"] > 20].mean() < 1


def test_real_frames_meet_the_floor(aquamds, real_data):
    pytest.importorskip("skimage")
    assert json.loads(aquamds("eval", real_data / "measured", "--json").out)["abs_rel"] < 0.11
    charts = json.loads(aquamds("eval", real_data / "charts", "--json").out)
    assert charts["grey_error"] < 10 < charts["chroma"]
