"""Choosing a back end, checking one against another, and adjusting the enhancement."""

import sys

import numpy as np
import pytest

from aquamds_ros import AquaError, Backend, Enhancement, Pipeline
from aquamds_ros.inference import backends, engines, preflight
from aquamds_ros.inference.agreement import check_agreement, probe, snowy_probe
from aquamds_ros.inference.model import OUTPUTS


class Remembering(Backend):
    name = "remembering"

    def __init__(self, backend):
        self._backend, self._answers = backend, {}

    def outputs(self, image, rays):
        if (key := hash(image.tobytes())) not in self._answers:
            self._answers[key] = self._backend.outputs(image, rays)
        return [values.copy() for values in self._answers[key]]


class Broken(Backend):
    name = "broken"

    def __init__(self, backend, output, value, ninth=None):
        self._backend, self._fault = backend, (OUTPUTS.index(output), value, ninth)

    def outputs(self, image, rays):
        outputs, (index, value, ninth) = self._backend.outputs(image, rays), self._fault
        part = outputs[index]
        if ninth is not None:
            part = np.array_split(np.array_split(part, 3)[ninth // 3], 3, axis=1)[ninth % 3]
        part[:] = value
        return outputs


@pytest.fixture(scope="module")
def reference(pipeline):
    return Remembering(pipeline.backend)


def test_a_back_end_agrees_with_itself(reference):
    check_agreement(reference, reference, "fp32")


@pytest.mark.parametrize("output", OUTPUTS)
def test_any_output_stuck_in_any_ninth_of_the_frame_is_caught(reference, output):
    # A margin of 255 repairs no snow, and one of 0 clips all detail.
    stuck = {"behind": (0, 255), "margin": (0, 255), "mix": (np.nan, 2), "open_water": (0,)}
    for value in stuck.get(output, (0, np.nan)):
        for ninth in (0, 2, 4, 6, 8):
            with pytest.raises(AquaError, match=f"`{output}` differs"):
                check_agreement(Broken(reference, output, value, ninth), reference, "fp16")


@pytest.mark.parametrize("margin", [0, 255])
def test_a_restoration_that_ignores_the_margin_is_caught(reference, margin):
    class Careless(Remembering):
        def restore(self, rgb, restoration):
            flat = np.full_like(restoration.margin, margin)
            return super().restore(rgb, restoration._replace(margin=flat))

    with pytest.raises(AquaError, match="restoring 640 x 480"):
        check_agreement(Careless(reference), reference, "fp16")


def test_an_unexpected_error_is_named_and_auto_moves_on(monkeypatch):
    def fail():
        raise MemoryError

    monkeypatch.setattr("aquamds_ros.inference.tensorrt.open_device", fail)
    assert Pipeline(backend="auto").backend.name in backends.BACKENDS[2:]
    with pytest.raises(AquaError, match=r"the tensorrt back end cannot run: MemoryError$"):
        Pipeline(backend="tensorrt")


def test_a_tensorrt_that_fails_to_import_is_told_from_one_that_is_absent(monkeypatch, tmp_path):
    load = engines.load_tensorrt.__wrapped__
    for name in ("tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, name, None)
    with pytest.raises(AquaError, match="TensorRT is not installed"):
        load()
    (tmp_path / "tensorrt.py").write_text("raise ImportError('libnvdla_compiler.so: not found')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "tensorrt")
    with pytest.raises(AquaError, match="is installed, but importing it fails: libnvdla"):
        load()


@pytest.mark.parametrize(
    ("version", "online", "refused"),
    [("1.23.2", "0-7", True), ("1.23.2", "0-11", False), ("1.18.1", "0-7", False)],
)
def test_an_onnx_runtime_that_would_abort_is_refused_first(
    monkeypatch, tmp_path, version, online, refused
):
    (tmp_path / "present").write_text("0-11\n")
    (tmp_path / "online").write_text(f"{online}\n")
    monkeypatch.setattr(preflight, "CPUS", tmp_path)
    monkeypatch.setattr(preflight, "_installed_version", lambda: version)
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    if refused:
        with pytest.raises(AquaError, match=r"0-7 of 0-11 .* pip install onnxruntime==1\.18\.1"):
            Pipeline(backend="cpu")
    else:
        assert Pipeline(backend="cpu").backend.name == "cpu"


def enhanced(backend, rgb, **options):
    return backend(rgb, probe()[1], True, Enhancement(**options))[0].astype(float)


def test_strength_goes_in_a_straight_line_from_the_frame_to_the_full_result(reference, dive):
    none, half, full = (
        enhanced(reference, dive[0], strength=strength, remove_snow=False)
        for strength in (0, 0.5, 1)
    )
    assert (none == dive[0]).all()
    unclipped = (full > 0) & (full < 255)
    error = np.abs(half - (none + full) / 2)[unclipped].mean()
    assert error < 0.5 + 0.05 * np.abs(full - none).mean()


def test_snow_is_removed_even_at_no_strength(reference):
    snowy, clean = snowy_probe(), probe()[0].astype(float)
    left = (enhanced(reference, snowy, strength=0) - clean).clip(0).sum()
    assert left < 0.8 * (snowy - clean).sum()


def test_masked_pixels_stay_as_they_are(reference, dive):
    masked = enhanced(reference, dive[0], mask=np.array([[True, False]]))
    assert (masked[:, :320] == dive[0][:, :320]).all()
    assert (masked[:, 320:] == enhanced(reference, dive[0])[:, 320:]).all()


@pytest.mark.parametrize("options", [{"strength": np.nan}, {"mask": np.ones((4, 4, 3))}])
def test_a_bad_enhancement_is_refused(options):
    with pytest.raises(AquaError, match="must be"):
        Enhancement(**options)
