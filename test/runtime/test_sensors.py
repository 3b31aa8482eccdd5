"""From sensor and tf messages to a scale."""

import math
from types import SimpleNamespace as Fields

import numpy as np
import pytest

from aquamds_ros import AquaError, ScaleTracker
from aquamds_ros.core.pose import Pose
from aquamds_ros.ros import messages
from aquamds_ros.ros.sensor_clock import SensorClock
from aquamds_ros.ros.sensor_kinds import DvlSensor, OdometrySensor
from aquamds_ros.ros.sensors import SensorInputs
from aquamds_ros.ros.tf_buffer import TfBuffer
from aquamds_ros.settings import Settings, with_values
from support.synthetic import CAMERA, floor, message, wall

EPOCH = 1_700_000_000
AHEAD, BELOW = [0, 0, 1], [0, 1, 0]
UNTURNED = 0, 0, 0, 1


def header(seconds, frame):
    return messages.header(round(seconds * 1e9), frame)


def vector(x=0.0, y=0.0, z=0.0, **more):
    return Fields(x=x, y=y, z=z, **more)


def sounder(distance, stamp=0):
    head = message(header(stamp, "sounder"))
    return Fields(header=head, range=distance, min_range=0.2, max_range=30, field_of_view=0)


def dvl(ranges=(2.0,) * 4, **changes):
    fields = {
        "velocity_mode": 1,
        "velocity": vector(),
        "velocity_covar": np.full(9, -1.0),
        "num_good_beams": 4,
        "beam_ranges_valid": True,
        "beam_velocities_valid": True,
        "beam_velocity": np.full(4, 0.1),
        "altitude": -1.0,
        "range": ranges,
    }
    return Fields(header=message(header(0, "dvl")), **fields | changes)


def link(seconds, parent, child, translation, rotation=UNTURNED):
    return message(messages.transforms([(header(seconds, parent), child, translation, rotation)]))


def run(scene, parameters, arrivals, frames=5):
    """Each frame's Scale, or the reason for none. `arrivals(seconds)` gives topics and messages."""
    settings, inputs = with_values(Settings(), parameters), SensorInputs()
    tracker, found = ScaleTracker(), []
    for seconds in np.arange(frames) / 10:
        for topic, one in arrivals(seconds):
            inputs.add_message(topic, one, seconds)
        inputs.feed(tracker, settings, "camera", EPOCH + seconds, seconds)
        result = scene(seconds) if callable(scene) else scene
        found.append(tracker.update(result, CAMERA, EPOCH + seconds) or tracker.reason)
    return found


def with_dvl(scene, parameters, reading):
    return run(scene, parameters, lambda _: [("dvl", reading)])[-1]


def test_a_dvls_beams_and_velocity_match_worked_numbers():
    """Looking straight down from a level camera: x ahead, y to the right, z down.

    With sin 22.5 = 0.38268, each beam leans 0.38268 / sqrt 2 = 0.27060 along both x and y.
    """
    settings = with_values(Settings(), {"dvl.direction": BELOW, "dvl.position": [0, 0.2, -0.3]})
    sensor = DvlSensor()
    reading = dvl((2.0, 2.2, 2.4, 9.0), velocity=vector(0.5, 0.1, -0.2))
    altitude, velocity = sensor.measure(reading, sensor.mount(settings), settings)
    lean, down = 0.27060, 0.92388
    assert np.allclose(
        [beam.direction for beam in altitude.beams],
        [
            (lean, down, -lean),  # 135 degrees: aft, to starboard
            (-lean, down, -lean),  # 225: aft, to port
            (-lean, down, lean),  # 315: forward, to port
            (lean, down, lean),  # 45: forward, to starboard
        ],
        atol=1e-5,
    )
    assert altitude.distance == pytest.approx(2.12492, abs=1e-5)  # the median, 2.3, times 0.92388
    assert np.allclose(velocity.linear, (0.1, -0.2, 0.5))
    assert np.allclose(velocity.origin, (0, 0.2, -0.3))


@pytest.mark.parametrize(("scene", "direction"), [(floor(1), BELOW), (wall(1), AHEAD)])
def test_a_dvls_ranges_give_a_scale_when_seen_or_over_a_flat_seabed(scene, direction):
    parameters = {"dvl.direction": direction, "scale.flat_seabed": direction == BELOW}
    scale = with_dvl(scene, parameters, dvl((2.0, 2.0, -1.0, 2.0)))
    assert scale.factor == pytest.approx(2 * math.cos(math.radians(22.5)), rel=0.02)


@pytest.mark.parametrize(
    "reading",
    [
        dvl(beam_velocities_valid=False),
        dvl(beam_velocities_valid=False, beam_velocity=np.zeros(4), num_good_beams=2),
        dvl(velocity_mode=2),
        dvl((-1.0,) * 4),
    ],
)
def test_a_dvl_without_bottom_lock_gives_none(reading):
    assert "DVL" in with_dvl(wall(1), {"dvl.direction": AHEAD}, reading)


@pytest.mark.parametrize("evidence", [{}, {"num_good_beams": 0, "altitude": 1.85}])
def test_a_dvl_that_reports_no_beam_velocities_has_lock_all_the_same(evidence):
    reading = dvl(beam_velocities_valid=False, beam_velocity=np.zeros(4), **evidence)
    assert with_dvl(wall(1), {"dvl.direction": AHEAD}, reading).source == "dvl"


def test_a_driver_that_keeps_lock_in_the_flag_is_believed_when_it_clears_it():
    sensor, none = DvlSensor(), np.zeros(4)
    assert sensor.measure(dvl(beam_velocity=none), Pose(), Settings())
    with pytest.raises(AquaError, match="no bottom lock"):
        sensor.measure(dvl(beam_velocity=none, beam_velocities_valid=False), Pose(), Settings())


def test_odometry_is_placed_by_its_child_frame_and_may_have_only_a_twist():
    parameters = {"odometry.direction": AHEAD, "odometry.position": [0, 0, -0.4]}
    settings, sensor = with_values(Settings(), parameters), OdometrySensor()

    def measured(position):
        facing_y = vector(z=0.5**0.5, w=0.5**0.5)
        reading = Fields(
            pose=Fields(pose=Fields(position=position, orientation=facing_y)),
            twist=Fields(twist=Fields(linear=vector(0.5, 0.1, 0.2)), covariance=np.zeros(36)),
        )
        return sensor.measure(reading, sensor.mount(settings), settings)[0]

    pose = measured(vector(10, 20, -3)).odom_from_camera
    assert np.allclose(pose.translation, (10, 20.4, -3))
    assert np.allclose(pose.rotation.T, [(1, 0, 0), (0, 0, -1), (0, 1, 0)])
    assert np.allclose(measured(vector()).linear, (-0.1, -0.2, 0.5))


def test_a_sensor_that_is_not_placed_gives_none_and_says_how_to_place_it():
    assert "set dvl.direction" in with_dvl(floor(1), {}, dvl())


def test_an_assumed_altitude_is_named_as_such_and_yields_to_a_sensor():
    parameters = {"scale.altitude": 3, "dvl.direction": BELOW}
    found = run(floor(1), parameters, lambda t: [("dvl", dvl(velocity_mode=2))] * int(t > 0.25))
    assert (found[0].source, found[0].factor) == ("assumed altitude", pytest.approx(3, rel=0.02))
    assert "DVL" in found[-1]


def test_a_source_that_is_not_chosen_is_ignored():
    assert with_dvl(wall(1), {"dvl.direction": AHEAD, "scale.source": "none"}, dvl()) == (
        "scale.source is none"
    )


def test_a_driver_that_repeats_one_old_message_lets_the_scale_lapse():
    def arrivals(seconds):
        return [("range", sounder(3, EPOCH + min(seconds, 0.5)))]

    found = run(wall(1), {"range.direction": AHEAD}, arrivals, 20)
    assert found[5].factor == pytest.approx(3, rel=0.01)
    assert "repeats one old message" in found[-1]


def test_readings_that_arrive_three_seconds_late_are_not_fresh():
    found = run(
        wall(1), {"range.direction": AHEAD}, lambda t: [("range", sounder(3, EPOCH + t - 3))], 40
    )
    assert all(reason == "a measurement from range came 3.0 s late" for reason in found)


@pytest.mark.parametrize("clock", [0, -EPOCH + 50, 3600, 5])
def test_a_sensor_on_a_clock_of_its_own_gives_a_scale(clock):
    found = run(
        wall(1), {"range.direction": AHEAD}, lambda t: [("range", sounder(3, EPOCH + t + clock))]
    )
    assert found[-1].factor == pytest.approx(3, rel=0.01)


@pytest.mark.parametrize("offset", [0, 1000, -1000])
def test_a_delay_is_noticed_on_any_clock(offset):
    clock = SensorClock("range")
    assert clock.date(5000 + offset, 5000, 1) == 5000
    assert clock.date(5001 + offset, 5021, 2) == 5001


def test_a_clock_that_stands_still_does_not_silence_a_sensor_that_measures():
    clock = SensorClock("range")
    assert [clock.date(7, arrival, value) for arrival, value in ((7, 1.0), (50, 1.1))] == [7, 50]


def test_sparse_points_in_a_world_frame_are_placed_with_their_own_pose():
    """The camera nears a wall at z = 3 at 0.5 m/s, and the cloud comes 0.6 s late."""
    cloud = np.zeros(25, [(axis, "<f4") for axis in "xyz"])
    cloud["x"], cloud["y"], cloud["z"] = *np.mgrid[-2:3, -2:3].reshape(2, -1) / 4, 3

    def arrivals(seconds):
        points = message(messages.cloud(header(EPOCH + seconds - 0.6, "map"), cloud))
        yield "/tf", link(EPOCH + seconds, "map", "camera", (0, 0, seconds / 2))
        yield from [("sparse_points", points)] * int(seconds > 0.55)

    added = []
    inputs, tracker = SensorInputs(), ScaleTracker()
    tracker.add = lambda points, source, time, lag: added.append((time - EPOCH, points.xyz[0, 2]))
    for seconds in np.arange(12) / 10:
        for topic, one in arrivals(seconds):
            inputs.add_message(topic, one, seconds)
        inputs.feed(tracker, Settings(), "camera", EPOCH + seconds, seconds)
    assert np.allclose(added, [(then / 10, 3 - then / 20) for then in range(6)], atol=1e-4)


def test_a_message_waits_for_a_transform_that_is_on_its_way():
    def arrivals(seconds):
        ahead = 0, -(0.5**0.5), 0, 0.5**0.5  # x onto z
        yield "range", sounder(3, EPOCH + seconds)
        yield "/tf", link(EPOCH + seconds - 0.3, "camera", "sounder", (seconds / 99, 0, 0), ahead)

    assert run(wall(1), {}, arrivals, 10)[-1].factor == pytest.approx(3, rel=0.01)


def test_transforms_chain_and_are_interpolated():
    buffer, quarter = TfBuffer(), (0, 0, 0.5**0.5, 0.5**0.5)
    buffer.add(link(0, "/base", "camera", (1, 0, 0), quarter), static=True)
    for second in (11, 10):
        buffer.add(link(second, "map", "base", (second, 0, 0)), static=False)
    for time in (10.25, 11.1):
        assert np.allclose(
            buffer.look_up("camera", "map", time).transform((12, 5, 0)), (5, time - 11, 0)
        )
    assert buffer.look_up("camera", "map", 11.6) is None  # it has moved on by an unknown way
    assert buffer.look_up("camera", "base", 99) is not None
    assert buffer.look_up("camera", "elsewhere", 11) is None


def test_a_turn_is_interpolated_along_its_arc():
    buffer = TfBuffer()
    buffer.add(link(1, "base", "camera", (0, 0, 0)), static=False)
    buffer.add(link(2, "base", "camera", (0, 0, 0), (0, 0.5**0.5, 0, 0.5**0.5)), static=False)
    assert np.allclose(buffer.look_up("base", "camera", 4 / 3).rotation_vector, (0, math.pi / 6, 0))


@pytest.mark.parametrize(("stamps", "time"), [((0, 0, 0), 55), ((1, 2, 3), 0), ((90, 91, 3), 3)])
def test_the_newest_transform_serves_with_no_stamps_and_after_time_goes_back(stamps, time):
    buffer = TfBuffer()
    for x, stamp in enumerate(stamps):
        buffer.add(link(stamp, "base", "camera", (x, 0, 0)), static=False)
    assert buffer.look_up("base", "camera", time).translation[0] == 2
