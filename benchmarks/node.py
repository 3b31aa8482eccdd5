"""The node at 30 Hz with every output and an altimeter, measured from another process."""

import itertools
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import psutil
from rclpy.serialization import serialize_message

from aquamds_ros import Camera
from aquamds_ros.node.runtime import to_message
from aquamds_ros.ros import messages, topics
from aquamds_ros.ros.images import Decoder
from aquamds_ros.ros.processor import Processor
from aquamds_ros.settings import Settings, with_values
from aquamds_synthesis.demo import DIVE, MOUNT
from common import clip, parser, show

sys.path.append(str(Path(__file__).parents[1] / "test"))
from support.rig import Rig, range_reading, until

LAST = list(topics.TOPICS)[-1]
PLACED = [f"{name}:={value}" for name, value in MOUNT.items()]


def stream(rig, size, seconds, spoil=lambda index, image: image):
    """Send the built-in dive to and fro. Returns when each stamp was sent."""
    images = [cv2.resize(rgb, size) for rgb in clip(DIVE)]
    rig.send(
        "camera_info", messages.camera_info(rig.header(), Camera.from_field_of_view(*size, 70))
    )
    rig.send("range", range_reading(rig.header(0, "sounder"), 1.5))
    rig.process_frame(images[0], LAST)
    sent, began = {}, time.monotonic()
    for index, rgb in zip(range(round(30 * seconds)), itertools.cycle(images + images[::-1])):
        time.sleep(max(0, began + index / 30 - time.monotonic()))
        if index % 3 == 0:
            rig.send("range", range_reading(rig.header(0, "sounder"), 1.5))
        if image := spoil(index, messages.image(rig.header(1 / 30), rgb, "rgb8")):
            sent[rig.stamp] = time.monotonic()
            rig.send("image", image)
    time.sleep(0.5)
    return sent


def megabytes(rig):
    """Resident, and that less what is shared: DDS's segments count as their pages are touched."""
    memory = psutil.Process(rig.process.pid).memory_info()
    return memory.rss / 1e6, (memory.rss - memory.shared) / 1e6


def rate(size):
    with Rig(*PLACED, listen=topics.TOPICS, keep=3) as rig:
        sent = stream(rig, size, 15)
        delays = [
            1e3 * (rig.arrivals[LAST][stamp] - when)
            for stamp, when in sent.items()
            if stamp in rig.arrivals[LAST]
        ]
        show(
            f"{size}: sent, answered, with a cloud",
            [len(sent), len(delays), len(rig.arrivals["points"])],
        )
        show(
            "  latency ms: median, p99; resident MB",
            [*np.percentile(delays, (50, 99)), megabytes(rig)[0]],
            1,
        )


def own_work(size):
    """In this process: all that the node does besides the pipeline, up to serialising."""
    processor = Processor(with_values(Settings(), MOUNT | {"camera.field_of_view": 70}))
    pipeline, decode, rows = processor.pipeline, Decoder(), []

    def timed_pipeline(*arguments, **options):
        began = time.perf_counter()
        result = pipeline(*arguments, **options)
        rows[-1][0] = time.perf_counter() - began
        return result

    processor.pipeline = timed_pipeline
    for index, rgb in enumerate([cv2.resize(rgb, size) for rgb in clip(DIVE)] * 3):
        head = messages.header(index * 10**9 // 30, "camera")
        message = to_message(messages.image(head, rgb, "bgr8"))
        if index % 3 == 0:
            processor.add_message("range", to_message(range_reading(head, 1.5)), 0)
        rows.append([0])
        began = time.perf_counter()
        output = processor.process_image(decode(message), message.header, 0, True)
        for wanted in (list(topics.TOPICS)[:-1], [LAST]):
            for _, spec in topics.build_messages(output, head, wanted):
                serialize_message(to_message(spec))
            rows[-1].append(time.perf_counter() - began)
    model, *totals = np.mean(rows[10:], 0)
    show(
        "  its own share of a frame (%): without the preview, with",
        [100 * (1 - model / total) for total in totals],
        0,
    )


def soak(minutes):
    with Rig(*PLACED, listen=topics.TOPICS, faulty=True, keep=3) as rig:

        def spoil(index, image):
            """Each minute: bad frames, a failing back end, another size, a loop, and silence."""
            moment, head = index % 1800, image.fields["header"]
            if moment == 0:
                memory.append(megabytes(rig))
            if moment in (100, 200):
                return image._replace(
                    fields=image.fields | ({"step": 0} if moment == 100 else {"encoding": "?"})
                )
            if 300 <= moment < 310:
                return messages.image(
                    head,
                    np.full((48, 64, 3), (255, 0, 0) if moment % 2 else (0, 255, 0), np.uint8),
                    "rgb8",
                )
            if 600 <= moment < 630:
                return messages.image(
                    head, cv2.resize(image.fields["data"].reshape(480, 640, 3), (1280, 720)), "rgb8"
                )
            if moment == 900:
                rig.stamp -= 20 * 10**9
            return None if 1200 <= moment < 1290 else image

        memory = []
        stream(rig, (640, 480), 60 * minutes, spoil)
        assert rig.process_frame(next(clip(DIVE)), LAST) and until(lambda: rig.value("processed"))
        memory.append(megabytes(rig))
        for name, series in zip(("resident", "private"), np.array(memory).T, strict=True):
            show(f"soak: {name} MB at each minute", series, 0)
            growth = series[-1] / series[min(2, len(series) - 1)] - 1
            show("  growth from the second minute to the end (%)", 100 * growth, 1)
        print(
            "  "
            + ", ".join(
                f"{key} {rig.value(key)}"
                for key in (
                    "received",
                    "processed",
                    "dropped",
                    "bad frames",
                    "back end faults",
                    "time jumps",
                )
            )
        )


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument(
        "--soak", type=float, metavar="MINUTES", help="inject faults for this long instead"
    )
    if minutes := options.parse_args().soak:
        soak(minutes)
    else:
        for size in ((640, 480), (1280, 720), (1920, 1080)):
            rate(size)
            own_work(size)
