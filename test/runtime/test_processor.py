"""From messages to every output, with no ROS."""

import cv2
import numpy as np
import pytest

from aquamds_ros import AquaError
from aquamds_ros.io import codecs
from aquamds_ros.io.masks import read_mask
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.diagnostics import OK, WARN, Health
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings, with_values
from support import wall
from support.synthetic import message

SETTLED = 40  # frames, after which the scale is known


class Run:
    """A processor on the way along the wall."""

    def __init__(self, backend, groups=("tf", *topics.GROUPS), **values):
        values = {name.replace("__", "."): value for name, value in values.items()}
        self.processor = Processor(with_values(Settings(), values), backend)
        self.processor.groups = set(groups)
        self.health, self.index = Health(), -1
        self.add("camera_info", messages.camera_info(self.head, wall.LENS))

    @property
    def time(self):
        return 10 + self.index * wall.PERIOD

    @property
    def head(self):
        return messages.header(round(self.time * 1e9), "camera")

    def add(self, topic, spec):
        self.processor.add_message(topic, message(spec), self.time)

    def link(self, parent, child, position, rotation=(0, 0, 0, 1)):
        link = messages.header(0, parent), child, position, rotation
        self.add("/tf_static", messages.transforms([link]))

    def step(self, count=1, rgb=None):
        for _ in range(count):
            self.index += 1
            self.add("odometry", wall.odometry(self.head, self.index))
            self.health.received(self.time, self.time)
            frame = wall.view(self.index) if rgb is None else rgb
            output = self.processor.process_image(frame, message(self.head), self.time)
        return output

    def sent(self, output, names=topics.WITH_TF):
        return {
            name: message(spec) for name, spec in topics.build_messages(output, self.head, names)
        }

    def status(self, part):
        return next(s for s in self.health.report(self.processor, self.time) if s.part == part)


def test_every_output_agrees_with_the_wall_and_the_motion(pipeline):
    run = Run(pipeline.backend, output__tf_frame="base_link", output__compressed_size=160)
    run.link("base_link", "camera", (0.3, 0, 0), wall.OPTICAL)
    before = run.sent(run.step(SETTLED))
    sent = run.sent(run.step(10))
    assert set(sent) == set(topics.WITH_TF)
    assert {
        name: spec.kind for name, spec in topics.build_messages(run.step(), run.head, sent)
    } == {name: topic.kind for name, topic in topics.WITH_TF.items()}

    image, depth, info = (sent[f"rgbd/{name}"] for name in ("image", "depth", "camera_info"))
    assert {(one.width, one.height) for one in (image, depth, info)} == {wall.LENS.size}
    assert np.nanmedian(depth.data.view(np.float32)) == pytest.approx(wall.DISTANCE, rel=0.04)
    assert sent["scan"].header.frame_id == "base_link"
    assert sent["scan"].ranges[180] == pytest.approx(wall.DISTANCE + 0.3, rel=0.08)
    assert codecs.decode(sent["enhanced/image/compressed"].data).shape == (120, 160, 3)

    odometry = sent["odometry"]
    assert (odometry.header.frame_id, odometry.child_frame_id) == ("aquamds_odom", "camera")
    assert odometry.twist.twist.linear.x == pytest.approx(wall.SPEED, rel=0.05)
    here, earlier = odometry.pose.pose.position, before["odometry"].pose.pose.position
    assert here.x - earlier.x == pytest.approx(10 * wall.PERIOD * wall.SPEED, rel=0.05)
    assert (np.linalg.eigvalsh(odometry.pose.covariance.reshape(6, 6)) > 0).all()
    (link,) = sent["/tf"].transforms
    assert link.child_frame_id == "base_link"
    assert link.transform.translation.z == pytest.approx(here.z - 0.3, abs=0.01)

    assert run.status("motion")[1:3] == (OK, "tracking")
    assert run.status("scale")[1:3] == (OK, "metric scale from odometry")
    run.step(3, np.full((240, 320, 3), 60, np.uint8))
    assert run.status("motion").level == WARN and "not tracking: " in run.status("motion").message
    assert "odometry" not in run.sent(run.processor.latest)


def test_diagnostics_keep_the_scale_while_the_next_frame_is_in_the_network(pipeline, monkeypatch):
    run, said, infer = Run(pipeline.backend, ["depth"]), [], pipeline.backend.infer
    run.step(SETTLED)
    monkeypatch.setattr(
        pipeline.backend, "infer", lambda *a: said.append(run.status("scale").message) or infer(*a)
    )
    run.step(3)
    assert set(said) == {"metric scale from odometry"}


def test_a_scan_needs_tf_and_is_levelled_by_it(pipeline):
    run = Run(pipeline.backend, ["scan"], scan__level_frame="world")
    assert not run.sent(run.step(SETTLED), ["scan"]) and run.processor.needs_tf
    assert "no tf from 'camera' to 'base_link'" in run.status("frames").message
    run.link("base_link", "camera", (0, 0, 0), wall.OPTICAL)
    run.link("world", "base_link", (5, 5, -20), (0, np.sin(0.15), 0, np.cos(0.15)))  # nose down
    # The wall overhangs, and is nearest at the bottom of the band.
    nearest = (wall.DISTANCE - 0.4 * np.sin(0.3)) / np.cos(0.3)
    assert run.step().scan()[180] == pytest.approx(nearest, rel=0.08)
    assert run.status("frames").message == "running"


def test_the_enhanced_image_alone_costs_no_tracking_and_follows_its_controls(pipeline):
    run = Run(pipeline.backend, ["enhanced"])
    full = run.step(3)
    assert full.result.odometry is None and cv2.absdiff(full.result.enhanced, full.rgb).mean() > 3
    off = {"enhance.strength": 0, "enhance.remove_snow": False}
    run.processor.settings = with_values(run.processor.settings, off)
    raw = run.step()
    assert cv2.absdiff(raw.result.enhanced, raw.rgb).max() <= 1


def test_small_outputs_look_the_same_without_the_full_enhanced_image(pipeline, dive):
    large = cv2.resize(dive[0], (1281, 721))
    outputs = [Run(pipeline.backend, [one]).step(rgb=large) for one in ("enhanced", "compressed")]
    shrunk, direct = (output.reduced(320) for output in outputs)
    assert shrunk.shape == (181, 321, 3) and cv2.absdiff(shrunk, direct).mean() < 2
    assert "enhanced" not in vars(outputs[1].result)


@pytest.mark.parametrize(("rate", "expected"), [(10, 100), (7, 70), (0, 300), (60, 300)])
def test_the_compressed_image_keeps_its_rate_through_jitter_and_a_loop(pipeline, rate, expected):
    processor = Run(pipeline.backend, output__compressed_rate=rate).processor
    times = np.arange(300) % 150 / 30 + np.random.default_rng(0).uniform(0, 0.004, 300)
    assert sum(map(processor._compressed_is_due, times)) == pytest.approx(expected, abs=2)


def scene_mask():
    scene = np.ones((48, 64), bool)
    scene[32:, :16] = False
    return scene


def test_masked_pixels_have_no_depth_and_stay_raw(pipeline, tmp_path):
    cv2.imwrite(str(tmp_path / "mask.png"), scene_mask() * np.uint8(255))
    run = Run(pipeline.backend, ["depth"], camera__mask_file=str(tmp_path / "mask.png"))
    output = run.step(SETTLED)
    assert np.isnan(output.metric_depth[130:, :62]).all()
    assert np.isfinite(output.metric_depth[:100]).mean() > 0.5
    assert np.array_equal(output.result.enhanced[162:, :78], output.rgb[162:, :78])
    assert any("is stretched" in one for one in run.step(rgb=wall.view(0)[:180]).warnings)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("labels.png", scene_mask().astype(np.uint8)),
        ("deep.png", scene_mask() * np.uint16(65535)),
        ("lossy.jpg", np.dstack([scene_mask() * np.uint8(255)] * 3)),
        ("layer.png", ~scene_mask()[..., None] * np.uint8([0, 0, 0, 255])),
        ("opaque.png", scene_mask()[..., None] * np.uint8(255) | np.uint8([0, 0, 0, 255])),
    ],
)
def test_a_mask_reads_the_same_however_it_was_saved(tmp_path, name, pixels):
    cv2.imwrite(str(tmp_path / name), pixels)
    assert np.array_equal(read_mask(tmp_path / name), scene_mask())


@pytest.mark.parametrize(("level", "cause"), [(0, "everything"), (255, "nothing")])
def test_a_plain_mask_is_refused(tmp_path, level, cause):
    cv2.imwrite(str(tmp_path / "mask.png"), np.full((8, 8), level, np.uint8))
    with pytest.raises(AquaError, match=rf"mask\.png: the mask hides {cause}"):
        read_mask(tmp_path / "mask.png")
