"""PHISWID's speed, and whether the wide mode's colour and contrast cover those of real photos."""

import time

import cv2
import numpy as np

import literal_phiswid
from aquamds_ros.io.images import find_images, read_image
from aquamds_synthesis import phiswid, spectra
from aquamds_synthesis.simulator.render import render
from aquamds_synthesis.simulator.scene import Scene
from aquamds_synthesis.simulator.terrain import KINDS, Terrain
from aquamds_synthesis.simulator.viewpoints import draw_viewpoint
from aquamds_synthesis.wide.conditions import draw_conditions
from aquamds_synthesis.wide.single import submerge_one, typical_range
from common import parser, show

STATISTICS = ("lightness", "a", "b", "contrast", "detail")


def speed(rng):
    cameras, size, seconds = spectra.plausible_cameras(), (1344, 756), []
    clean, depth = (
        rng.integers(0, 256, (756, 1344, 3), np.uint8),
        rng.uniform(1, 9, (756, 1344)).astype("f4"),
    )
    for module, count in ((phiswid, 20), (literal_phiswid, 2)):
        began = time.perf_counter()
        for _ in range(count):
            module.synthesise(
                clean,
                depth,
                phiswid.draw_shift(rng, cameras),
                phiswid.draw_particles(rng, size),
                cameras,
            )
        seconds.append((time.perf_counter() - began) / count)
    show(
        "PHISWID at 1344 x 756: pairs a second, times the literal form",
        [1 / seconds[0], seconds[1] / seconds[0]],
        1,
    )


def statistics(rgb):
    lab = cv2.cvtColor(
        cv2.resize(rgb, (128, 96), interpolation=cv2.INTER_AREA).astype("f4") / 255,
        cv2.COLOR_RGB2Lab,
    )
    return [*lab.mean((0, 1)), lab[..., 0].std(), np.abs(cv2.Laplacian(lab[..., 0], -1)).mean()]


def synthetic(rng):
    for _ in range(60):
        scene = Scene(rng, Terrain(rng, rng.choice(KINDS)))
        for _ in range(3):
            camera, pose = draw_viewpoint(rng, scene, (256, 192))
            clean, depth, _ = render(scene, camera, pose)
            for _ in range(8):
                yield submerge_one(
                    clean, depth, camera, pose, draw_conditions(rng, typical_range(depth)), rng
                )[0]


if __name__ == "__main__":
    data, rng = parser(__doc__).parse_args().data, np.random.default_rng(0)
    speed(rng)
    real = np.array(
        [statistics(read_image(path)) for path in find_images(data / "underwater").values()]
    )
    made = np.array([statistics(rgb) for rgb in synthetic(rng)])
    for name, theirs, ours in zip(STATISTICS, real.T, made.T, strict=True):
        covered = np.mean((theirs >= ours.min()) & (theirs <= ours.max()))
        show(
            f"{name}: real 5, 50, 95%; synthetic; real in range (%)",
            [*np.percentile(theirs, (5, 50, 95)), *np.percentile(ours, (5, 50, 95)), 100 * covered],
            1,
        )
