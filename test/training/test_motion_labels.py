import numpy as np
import pytest

pytest.importorskip("torch")
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis.demo import DIVE
from aquamds_training.labelling import Footage
from aquamds_training.motion_labels import corrected, measure
from aquamds_training.verdict import Verdict
from support.synthetic import plane

TRUTH = plane((0, 1, 1), 2).relative_depth


def test_a_measurement_mends_the_teachers_relief_and_their_false_open_water():
    taught, measured = 7 * TRUTH**1.6, TRUTH.copy()
    taught[:10], taught[100:110, :100] = np.inf, np.inf
    measured[:20], measured[:, 128:] = np.nan, np.nan
    depth = corrected(taught, measured)
    assert np.isposinf(depth[:10]).all() and np.isfinite(depth[10:]).all()
    assert np.abs(depth / TRUTH - 1)[20:, :128].mean() < 0.02
    assert np.log(depth / TRUTH)[20:, 128:].std() < 0.5 * np.log(TRUTH**0.6)[20:].std()


@pytest.mark.parametrize(("seconds", "measures"), [(1000, True), (0, False)])
def test_a_dive_is_measured_with_its_own_calibration_if_there_is_time(seconds, measures):
    source = open_source(DIVE)
    frames = measure(Footage(source), source.count, source.count, seconds)
    assert len(frames) == source.count
    assert (frames[-1].depth is not None) == measures
    assert frames[-1].camera != frames[-1].camera.from_field_of_view(*frames[-1].camera.size)


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ([0.1] * 4, "no verdict"),
        ([0.1] * 6, "the adapted model is better"),
        ([0.199] * 6, "not clearly better"),
        ([0.01] + [0.21] * 5, "not clearly better"),
    ],
)
def test_a_verdict_never_rests_on_one_frame(after, words):
    assert words in str(Verdict("motion", [0.2] * len(after), after))
