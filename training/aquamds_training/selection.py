"""Makes one label for each image out of several teachers' labels."""

import json
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from aquamds_ros import Camera
from aquamds_ros.core.arrays import Bytes, Floats, size_of, unit
from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import atomic
from aquamds_ros.core.images import shrink
from aquamds_ros.inference.model import MAP_SIZE
from aquamds_ros.io import views
from aquamds_ros.io.images import find_images, read_image, write_image
from aquamds_synthesis import rgbd
from aquamds_training import dnesa, labels
from aquamds_training.teachers.conventions import derived_normals

Label = tuple[Floats, Floats]  # depth and normals, of MAP_SIZE
SCORES, SHEET = "selection.jsonl", "selection.jpg"
_SHOWN = 10


def average(candidates: list[Label]) -> Label:
    """The geometric mean, after bringing all to one factor.

    Any teacher can call open water, but a pool's smooth floor looks like it. So where another sees
    something near, the depth is unknown; and if that faces up, it is a floor.
    """
    logs = np.log([depth for depth, _ in candidates])
    known = np.isfinite(logs)
    common = known.all(0)
    if common.any():
        logs -= np.median(logs[:, common], axis=1)[:, None, None]
    with np.errstate(invalid="ignore"):
        depth = np.exp(np.where(known, logs, 0).sum(0) / known.sum(0)).astype(np.float32)
    normals = np.array([normals for _, normals in candidates])
    water = np.isposinf(logs).any(0)
    near = water & (depth < (np.percentile(depth[common], 75) if common.any() else 0))
    floor = near & (known & (normals[..., 1] < -0.7)).any(0)
    depth[water & ~near], depth[near & ~floor] = np.inf, np.nan
    return depth, unit(normals.sum(0))


def choose(rgb: Bytes, candidates: dict[str, Label], rule: str) -> tuple[Label, dict[str, object]]:
    """The label, and the record of how DNESA scored each teacher."""
    small = shrink(rgb, MAP_SIZE)
    measured = [dnesa.metrics(small, *label) for label in candidates.values()]
    scores = dnesa.scores(measured)
    best = list(candidates)[int(scores.argmax())]
    teachers = {
        name: values | {"score": float(score)}
        for name, values, score in zip(candidates, measured, scores, strict=True)
    }
    label = candidates[best] if rule == "dnesa" else average(list(candidates.values()))
    return label, {
        "choice": best if rule == "dnesa" else "average",
        "dnesa_choice": best,
        "teachers": teachers,
    }


def _read(image: Path, teacher: str, camera: Camera) -> Label:
    with np.errstate(divide="ignore"):
        depth = labels.read_label(labels.depth_path(image, teacher))
        if size_of(depth) != MAP_SIZE:
            depth = 1 / cv2.resize(1 / depth, MAP_SIZE)
    path = labels.normals_path(image, teacher)
    if not path.exists():
        return depth, derived_normals(depth, camera)
    return depth, cv2.resize(rgbd.read_normals(path), MAP_SIZE)


def select(folder: Path, rule: str, teachers: list[str] | None = None) -> list[str]:
    """Write each image's `best` label, every score, and a sheet. Returns the teachers."""
    images = find_images(folder)
    teachers = teachers or labels.teachers_in(folder)
    shown: list[Bytes] = []
    with atomic(folder / SCORES) as partial, partial.open("w", encoding="utf-8") as lines:
        for index, (name, image) in enumerate(tqdm(images.items(), unit="frame", disable=None)):
            if not (present := [t for t in teachers if labels.depth_path(image, t).exists()]):
                continue
            rgb = read_image(image)
            camera = Camera.from_field_of_view(*size_of(rgb))
            candidates = {teacher: _read(image, teacher, camera) for teacher in present}
            label, record = choose(rgb, candidates, rule)
            labels.write_label(image, labels.BEST, *label)
            print(json.dumps({"name": name, **record}), file=lines)
            if not shown or index % -(-len(images) // _SHOWN) == 0:
                maps = {
                    t: candidates[t][0] if t in candidates else label[0] * np.nan for t in teachers
                }
                maps[f"best: {record['choice']}"] = label[0]
                shown += [
                    rgb,
                    *(
                        views.captioned(views.depth_image(depth), text)
                        for text, depth in maps.items()
                    ),
                ]
        if not shown:
            raise InputError(
                f"{folder} has no labels from "
                f"{', '.join(teachers) or 'any teacher'}; run `aquamds label`"
            )
    write_image(folder / SHEET, views.sheet(shown, len(teachers) + 2, MAP_SIZE))
    return teachers
