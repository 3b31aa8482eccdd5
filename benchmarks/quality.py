"""What the shipped model does besides the scores of `aquamds eval`."""

import json
import subprocess
import sys
import tempfile
from itertools import islice, pairwise

import cv2
import numpy as np

from aquamds_ros import Pipeline
from aquamds_ros.core.arrays import size_of
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import WORK_SIZE, grouped
from aquamds_ros.inference.restoration import ceiling_of
from aquamds_ros.io.images import read_image
from aquamds_synthesis import phiswid
from aquamds_synthesis.tensors import to_batch
from aquamds_training.evaluation.colour import fidelity
from aquamds_training.losses.unpaired import clarity_of
from common import clip, held_out, paper_pairs, parser, show, with_truth

DIVES = {
    "forward": "--look forward --roll 5 --water clear",
    "down-looking": "--look down --water clear",
    "rolled": "--look forward --roll 180 --water clear",
    "lamp-lit": "--look oblique --water lamps",
    "turbid": "--look oblique --water turbid",
    "monochrome": "--look forward --roll 5 --water mono",
    "16:9": "--look forward --roll 5 --water clear --size 416x234",
}


def aquamds(*words):
    return subprocess.run(
        [sys.executable, "-m", "aquamds_ros", *words], check=True, capture_output=True
    ).stdout


def specks(pipeline, data):
    """Soft white ellipses, 3 to 10 pixels across and 50 to 110 levels bright."""
    rng, left = np.random.default_rng(0), []
    for rgb, _, _ in with_truth(data / "measured"):
        layer = np.zeros(rgb.shape[:2], np.float32)
        for _ in range(60):
            box = (
                rng.uniform(0, size_of(rgb)).tolist(),
                rng.uniform(3, 10, 2).tolist(),
                rng.uniform(0, 180),
            )
            cv2.ellipse(layer, box, rng.uniform(50, 110), -1)
        layer = cv2.GaussianBlur(layer, (0, 0), 0.8)
        snowy = (rgb + layer[..., None]).clip(0, 255).astype(np.uint8)
        change = cv2.absdiff(pipeline(snowy).enhanced, pipeline(rgb).enhanced)
        left.append(change[layer > 10].mean() / cv2.absdiff(snowy, rgb)[layer > 10].mean())
    show("specks: brightness left", np.mean(left))


def grains(pipeline, data):
    """What the snow finder touches in real frames with sand and ropes, but little snow."""
    touched = []
    for rgb, _, camera in with_truth(data / "measured"):
        outputs = pipeline.backend.outputs(shrink(rgb, WORK_SIZE), camera.rays((256, 192)))
        ceiling = ceiling_of(grouped(outputs)[0])
        touched.append((cv2.subtract(rgb, cv2.resize(ceiling, camera.size)).max(2) > 8).mean())
    show(
        "pixels that snow removal dims by over 8 levels: mean, most (%)",
        100 * np.array([np.mean(touched), max(touched)]),
        2,
    )


def haze(pipeline, data):
    """Real photos have no true colours, but haze with no red in it must not come out warm."""
    warmed, gains = [], []
    for image in held_out(data / "underwater"):
        rgb = shrink(read_image(image), (256, 192))
        enhanced = pipeline(rgb).enhanced
        clarity = clarity_of(to_batch([rgb[::2, ::2]]))[0, 0].numpy()
        before, after = (cv2.resize(x, (128, 96)).astype(int) for x in (rgb, enhanced))
        hazy = (clarity < 0.3) & (before[..., 0] < 0.6 * before[..., 1])
        if hazy.mean() > 0.05:
            warmed.append((after[..., 0] > after[..., 2] + 5)[hazy].mean())
        if before.mean(2).std() < 30:
            gains.append(after.mean(2).std() / before.mean(2).std())
    show(
        f"haze that comes out warm, in {len(warmed)} held-out photos (%)", 100 * np.mean(warmed), 1
    )
    show(f"contrast of the {len(gains)} flat ones, over the input's", np.median(gains), 2)


def fidelities(pipeline, data):
    scores = [
        [list(fidelity(pipeline(x).enhanced, clean).values()) for x in (wet, clean)]
        for wet, clean in paper_pairs(data, phiswid.WATER_TYPES)
    ]
    for name, values in zip(("paper-mode pairs", "clean images"), np.mean(scores, 0), strict=True):
        show(f"{name}, {len(scores)} unseen: PSNR, SSIM", values)


def clips(pipeline, data):
    orb, matcher = cv2.ORB_create(2000), cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True)

    def matches(first, second):
        (these, ours), (those, theirs) = (orb.detectAndCompute(x, None) for x in (first, second))
        found = matcher.match(ours, theirs) if these and those else []
        if len(found) < 15:
            return 0
        pairs = np.array([(these[m.queryIdx].pt, those[m.trainIdx].pt) for m in found])
        return cv2.findFundamentalMat(pairs[:, 0], pairs[:, 1], cv2.FM_RANSAC, 1.5)[1].sum()

    for path in sorted((data / "clips").iterdir()):
        raw = list(islice(clip(path), 120))
        results = [pipeline(rgb) for rgb in raw]
        versions = raw, [result.enhanced for result in results]
        show(
            f"{path.stem}: ORB inliers five frames apart: raw, enhanced",
            [np.mean([matches(*pair) for pair in pairwise(x[::5])]) for x in versions],
            0,
        )
        show(
            "  step of the mean colour, in levels: raw, enhanced",
            [np.abs(np.diff([cv2.mean(rgb)[:3] for rgb in x], axis=0)).mean() for x in versions],
            2,
        )
        steps = []
        for first, second in pairwise(results):
            both = np.isfinite(first.relative_depth + second.relative_depth)
            change = np.log(first.relative_depth[both] / second.relative_depth[both])
            steps.append(np.median(np.abs(change - np.median(change))))
        show("  median step of aligned depth (%)", 100 * np.mean(steps), 2)


def dives(pipeline, data):
    for name, options in DIVES.items():
        with tempfile.TemporaryDirectory() as folder:
            aquamds("simulate", "-o", folder, "--frames=60", "--seed=900", *options.split())
            ours, flat = (
                json.loads(aquamds("eval", folder, "--json", "--align=scale", "--model", model))
                for model in (args.model or "shipped", "nothing")
            )
        show(
            f"{name}: AbsRel with one factor, a flat map's, normals",
            [ours["abs_rel"], flat["abs_rel"], ours["normal_mean"]],
        )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (specks, grains, haze, fidelities, clips, dives)}
    options = parser(__doc__)
    options.add_argument("--only", choices=checks, nargs="+", default=checks)
    args = options.parse_args()
    for name in args.only:
        checks[name](Pipeline(args.model, "cpu"), args.data)
