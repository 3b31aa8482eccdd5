import logging
import subprocess
import sys

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aquamds_ros import AquaError, Camera, Pipeline
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import COLOUR_SIZE, MAP_SIZE, SHIPPED_MODEL, WORK_SIZE, Restoration
from aquamds_ros.inference.restoration import restore


@given(st.integers(1, 900), st.integers(1, 900), st.integers(0, 99))
def test_any_frame_gives_results_that_keep_the_contract(pipeline, width, height, seed):
    rgb = cv2.resize(
        np.random.default_rng(seed).integers(0, 256, (9, 9, 3), np.uint8), (width, height)
    )
    result = pipeline(rgb)
    assert (result.enhanced.shape, result.enhanced.dtype) == (rgb.shape, np.uint8)
    assert result.relative_depth.shape == result.confidence.shape == (192, 256)
    assert (
        result.relative_depth.dtype == result.normals.dtype == result.confidence.dtype == np.float32
    )
    assert (result.relative_depth > 0).all()
    assert 0 <= result.confidence.min() <= result.confidence.max() <= 1
    assert np.allclose(np.linalg.norm(result.normals, axis=-1), 1, atol=1e-3)
    rays = Camera.from_field_of_view(width, height).rays(MAP_SIZE)
    assert ((result.normals[..., :2] * rays).sum(-1) + result.normals[..., 2] < 0).all()


def test_a_call_depends_on_no_other_and_leaves_its_input_alone(pipeline, dive):
    frame = dive[0].copy()
    first = pipeline(frame)
    kept = {name: values.copy() for name, values in vars(first).items()}
    pipeline(dive[30][::2])
    again = pipeline(np.asfortranarray(frame))
    assert np.array_equal(frame, dive[0])
    for name, values in kept.items():
        assert np.array_equal(getattr(first, name), values)
        assert np.array_equal(getattr(again, name), values)


def test_intrinsics_turn_the_normals_but_leave_the_order_of_depths_and_the_colours(pipeline, dive):
    wide, narrow = (pipeline(dive[0], (focal, focal, 319.5, 239.5)) for focal in (300, 1500))
    nearness = [1 / result.relative_depth.ravel() for result in (wide, narrow)]
    assert np.corrcoef(nearness)[0, 1] > 0.98
    assert np.abs(wide.enhanced.astype(int) - narrow.enhanced).mean() < 2
    assert np.abs(wide.normals - narrow.normals).mean() > 0.03


@pytest.mark.parametrize(
    ("frame", "intrinsics", "cause"),
    [
        (np.zeros((8, 8), np.uint8), None, r"H x W x 3 uint8 RGB, not \(8, 8\)"),
        (np.zeros((8, 8, 3), np.float32), None, "float32"),
        (np.zeros((0, 8, 3), np.uint8), None, "empty"),
        (np.broadcast_to(np.uint8(0), (9000, 9000, 3)), None, "limit"),
        ([[1]], None, "not list"),
        (np.zeros((8, 8, 3), np.uint8), (0, 0, 4, 4), "above 0"),
        (np.zeros((8, 8, 3), np.uint8), np.eye(3), "fx, fy, cx, cy"),
    ],
)
def test_bad_input_names_its_cause(pipeline, frame, intrinsics, cause):
    with pytest.raises(AquaError, match=cause):
        pipeline(frame, intrinsics)


def test_a_corrupt_model_is_refused(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(SHIPPED_MODEL.read_bytes()[:5000])
    with pytest.raises(AquaError, match=r"cannot load the model .*cut\.onnx"):
        Pipeline(tmp_path / "cut.onnx")


def test_auto_says_what_it_chose_and_a_name_never_falls_back(caplog, monkeypatch):
    monkeypatch.setattr("onnxruntime.get_available_providers", lambda: ["CPUExecutionProvider"])
    for library in ("cuda.bindings.driver", "pycuda.driver"):
        monkeypatch.setitem(sys.modules, library, None)
    with caplog.at_level(logging.INFO, "aquamds_ros"):
        assert Pipeline().backend.name == "cpu"
    assert "neither cuda-bindings nor pycuda" in caplog.text
    for name in ("tensorrt", "cuda"):
        with pytest.raises(AquaError, match=f"the {name} back end cannot run"):
            Pipeline(backend=name)


def test_restoring_in_strips_equals_the_formula():
    rng = np.random.default_rng(0)
    rgb = rng.integers(0, 256, (700, 901, 3), np.uint8)
    gain, offset = rng.random((2, *COLOUR_SIZE[::-1], 3), np.float32)
    behind, margin = shrink(rgb, MAP_SIZE), rng.integers(0, 256, WORK_SIZE[::-1], np.uint8)
    maps = Restoration(behind, margin, rng.random((3, 3), np.float32), gain, offset * 200 - 100)
    ceiling = (cv2.resize(behind, WORK_SIZE).astype(int) + margin[..., None]).clip(max=255)
    ceiling, gain, offset = (
        cv2.resize(x, (901, 700)) for x in (ceiling.astype(np.uint8), maps.gain, maps.offset)
    )
    expected = (gain * (np.minimum(rgb, ceiling) @ maps.mix.T) + offset).clip(0, 255)
    assert np.abs(restore(rgb, maps) - expected).max() < 0.55


def test_the_demo_runs_without_the_offline_libraries_or_ros(tmp_path):
    program = (
        "import sys; sys.modules.update(dict.fromkeys(['torch', "
        "'scipy', 'rclpy', 'embreex', 'onnx']));"
        "from aquamds_ros.cli import build_parser, main; build_parser([]); sys.exit(main(['demo']))"
    )
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "preview.mp4" in done.stdout
    assert len(list(tmp_path.glob("demo_output/points/*.ply"))) > 20


def test_doctor_and_bench_report(aquamds):
    lines = aquamds("doctor").out.splitlines()
    assert lines[0].startswith("ok       Model")
    assert sum(line.startswith("missing") for line in lines) == sum(
        "fix:" in line for line in lines
    )
    assert "p99" in aquamds("bench", "--frames=2", "--size=64x48", "--backend=cpu").out
