"""The level scan on simulated dives with a DVL and a forward camera, against their true depth."""

import argparse
from collections import Counter
from pathlib import Path

import numpy as np

import dives
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings

TOLERANCE = 1.3  # a range that is off by more than this factor is wrong
INPUTS = {"/camera_info": "camera_info", "/dvl": "dvl", "/tf": "/tf", "/tf_static": "/tf_static"}


def true_ranges(output, depth, low):
    """The nearest true surface in each direction, from `low` to the band's top."""
    seen, scan = np.isfinite(depth), output.settings.scan
    rays = np.dstack([output.camera.rays(output.camera.size), np.ones_like(depth)])
    x, y, z = output.level_from_camera.transform(rays[seen] * depth[seen, None]).T
    inside, nearest = (low <= z) & (z <= scan.max_height), np.full(360, np.inf)
    bearings = np.rint(np.degrees(np.arctan2(y, x)) + 180).astype(int) % 360
    np.minimum.at(nearest, bearings[inside], np.hypot(x, y)[inside])
    return nearest


def score(output, depth):
    """Each direction is allowed to be a degree off."""
    scan, ranges = output.settings.scan, output.scan()
    obstacle = true_ranges(output, depth, scan.min_height / 2)
    anything = true_ranges(output, depth, scan.min_height)
    farthest = np.max([np.roll(obstacle, by) for by in (-1, 0, 1)], 0)
    nearest = np.min([np.roll(anything, by) for by in (-1, 0, 1)], 0)
    blocked = TOLERANCE * farthest < scan.range_max
    return {
        "blocked": blocked.sum(),
        "blocked, found": (blocked & (ranges <= TOLERANCE * farthest)).sum(),
        "blocked, cleared": (blocked & (ranges > TOLERANCE * farthest)).sum(),
        "ranges": np.isfinite(ranges).sum(),
        "ranges, false": (TOLERANCE * ranges < nearest).sum(),
        "clear": np.isposinf(ranges).sum(),
    }


def on_a_dive(path):
    processor, decode, counts = Processor(Settings()), Decoder(), Counter()
    processor.groups = {"scan"}
    for topic, seconds, message in dives.records(path):
        if topic in INPUTS:
            processor.add_message(INPUTS[topic], message, seconds)
        elif topic == "/image":
            output = processor.process_image(decode(message), message.header, seconds)
        elif topic == "/truth/depth" and output.scale and output.level_from_camera:
            counts.update(score(output, message.data.view(np.float32).reshape(message.height, -1)))
    return {name: int(count) for name, count in counts.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dives", type=Path, default=Path("out/dives"), help="kept for next time")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(2400, 2424, 3))
    args, total = parser.parse_args(), Counter()
    for seed in args.seeds:
        total.update(counts := on_a_dive(dives.rendered(seed, args.dives)))
        print(dives.name(seed), counts, flush=True)
    print("directions in all:", dict(total))
