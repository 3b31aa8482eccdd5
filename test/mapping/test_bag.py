"""The built-in dive: calibration, times and the unit all come from the bag."""

import numpy as np
import pytest

from aquamds_ros.io.sources import Selection, SensorMessage
from aquamds_ros.replay.inputs import open_source
from aquamds_ros.ros.tf_buffer import seconds_of
from aquamds_synthesis.demo import DIVE
from support.maps import read_summary, read_trajectory


def test_a_bag_is_mapped_in_its_sensors_metres(aquamds_map, tmp_path):
    assert aquamds_map(DIVE, tmp_path) == 0
    (report,), path = read_summary(tmp_path)["maps"], read_trajectory(tmp_path)
    assert report["in_metres"] and report["scale_source"].startswith("the bag's")
    assert (report["lens"], report["vertical"]) == ("the given calibration", "from the sensors")
    odometry = np.array(
        [
            [seconds_of(event.message.header), place.x, place.y, place.z]
            for event in open_source(DIVE).events(Selection())
            if isinstance(event, SensorMessage) and event.topic == "odometry"
            for place in [event.message.pose.pose.position]
        ]
    )
    ends = [np.interp(path[[0, -1], 0], odometry[:, 0], axis) for axis in odometry.T[1:]]
    travelled = np.linalg.norm(path[-1, 1:4] - path[0, 1:4])
    assert travelled == pytest.approx(np.linalg.norm(np.diff(ends)), rel=0.08)
    assert len(list(tmp_path.glob("colmap/images/*.jpg"))) == report["views"]
