"""Sensors placed by live tf. These need message packages that only a full ROS install has."""

import time

import numpy as np
import pytest

pytest.importorskip("tf2_msgs")
from aquamds_ros.io.message_spec import spec_of
from aquamds_ros.node.runtime import message_class
from aquamds_ros.ros import messages
from aquamds_ros.ros.sensors import TF
from support.rig import Rig, floats_of, range_reading

AHEAD = (0, -(0.5**0.5), 0, 0.5**0.5)  # turns a Range's +x to the optical axis
LISTEN = ("depth/image", "preview/compressed")


def first_metres(rig, rgb, send_reading):
    for _ in range(40):
        send_reading()
        time.sleep(0.05)
        rig.process_frame(rgb, LISTEN[-1])
        if rig.received["depth/image"]:
            return floats_of(rig.received["depth/image"][0])
    pytest.fail(rig.statuses["scale"].message)


@pytest.mark.parametrize("moving", [False, True])
def test_a_sounder_is_placed_through_links_from_two_publishers(dive, moving):
    with Rig("camera.field_of_view:=70", listen=LISTEN) as rig:
        rig.latch((messages.header(0, "body"), "camera", (0, 0, -0.5), (0, 0, 0, 1)))
        if not moving:
            rig.latch((messages.header(0, "body"), "sounder", (0, 0, 0), AHEAD))
        rig.publishers["/tf"] = rig.node.create_publisher(message_class(TF), "/tf", 10)

        def send_reading():
            if moving:
                link = rig.header(0, "body"), "sounder", (0, 0, 0), AHEAD
                rig.send("/tf", messages.transforms([link]))
            rig.send("range", range_reading(rig.header(0, "sounder"), 3.5))

        assert first_metres(rig, dive[0], send_reading)[96, 128] == pytest.approx(4, rel=0.08)


def test_a_dvl_gives_metres_until_it_loses_its_lock(dive):
    pytest.importorskip("marine_acoustic_msgs")
    with Rig("camera.field_of_view:=70", "scale.flat_seabed:=true", listen=LISTEN) as rig:
        down = (-np.sin(np.radians(35)), 0, 0, np.cos(np.radians(35)))  # for a tilt of 20 degrees
        rig.latch((messages.header(0, "camera"), "dvl", (0, 0, 0), down))

        def send_reading(locked=True):
            fields = {"beam_ranges_valid": True, "beam_velocities_valid": locked}
            head, ranges = messages.header(5, "dvl"), np.full(4, 2.0)
            rig.send(
                "dvl", spec_of("marine_acoustic_msgs/Dvl", header=head, range=ranges, **fields)
            )

        assert 1.8 < np.nanmedian(first_metres(rig, dive[0], send_reading)[-10:]) < 3.5
        rig.says("metric scale from dvl")
        for _ in range(4):
            send_reading(locked=False)
            time.sleep(0.05)
            rig.process_frame(dive[0], LISTEN[-1], step=0.4)
        rig.says("no bottom lock")
