"""From footage to maps: the steps in order, each of which resumes."""

import json
import math
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pycolmap

from aquamds_ros.core.errors import InputError
from aquamds_ros.core.files import atomic
from aquamds_ros.inference.protocol import Backend
from aquamds_ros.io.manifest import FILE, Manifest
from aquamds_ros.mapping.colmap import to_colmap
from aquamds_ros.mapping.correspondences import Correspondences
from aquamds_ros.mapping.footage import Footage
from aquamds_ros.mapping.products import Products
from aquamds_ros.mapping.references import KnownLength, Reference
from aquamds_ros.mapping.scan import Scan, working_camera
from aquamds_ros.mapping.sparse import FEWEST_VIEWS, Assumptions, Mapper
from aquamds_ros.mapping.summary import FORMAT_VERSION, MapReport
from aquamds_ros.mapping.views import ViewStore
from aquamds_ros.ros.processor import open_backend

_LOSSES_SHOWN = 4


class _Unmappable(InputError):
    """Running again would not help, so nothing is kept to resume from."""


def make_maps(
    footage: Footage, reference: Reference, manifest: Manifest
) -> tuple[list[MapReport], list[str]]:
    """Returns a report on each map, the largest first, and what was left out."""
    pycolmap.logging.minloglevel = int(pycolmap.logging.FATAL)
    backend = open_backend(footage.settings)
    with manifest:
        work = manifest.claim_folder(".work")
        try:
            reports, losses = _steps(footage, reference, backend, manifest, work)
        except _Unmappable:
            shutil.rmtree(work)
            (manifest.folder / FILE).unlink()
            raise
        record = {
            "aquamds_map": FORMAT_VERSION,
            "maps": [asdict(report) for report in reports],
            "losses": losses,
        }
        with atomic(manifest.claim("summary.json")) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")
        manifest.finish()
        shutil.rmtree(work)
    return reports, losses


def _steps(
    footage: Footage, reference: Reference, backend: Backend, manifest: Manifest, work: Path
) -> tuple[list[MapReport], list[str]]:
    views, done = ViewStore(work / "views"), manifest.done
    if "scan" not in done:
        wanted = math.inf
        if isinstance(reference, KnownLength) and not footage.photos:
            wanted = reference.seconds
        scan = Scan(footage, backend, views, wanted)
        scan.run()
        manifest.finish_part("scan", scan.faults + footage.losses)
    if "sparse" not in done:
        manifest.finish_part("sparse", _reconstruct(footage, views, work))
    placed = {view_id for _, _, view_ids in done["sparse"] for view_id in view_ids}
    reports: list[MapReport] = []
    for name, assumed, view_ids in done["sparse"]:
        products = Products(footage, views, work / name, Assumptions(*assumed), reference)
        prefix = f"map-{len(reports) + 1}/" if reports else ""
        notes = _unplaced(views, placed, bool(footage.photos))[:_LOSSES_SHOWN]
        notes += ["The dive broke into parts; see summary.json"] * (len(done["sparse"]) > 1)
        if report := products.write(manifest, prefix, notes):
            reports.append(report)
        else:
            placed -= set(view_ids)
    if not reports:
        raise _Unmappable(
            f"{footage.path} shows too little still, textured surface for any two views to agree on"
        )
    return reports, _unplaced(views, placed, bool(footage.photos)) + done["scan"]


def _reconstruct(footage: Footage, views: ViewStore, work: Path) -> list[Any]:
    """Each model's folder, its assumptions and its views, the largest first."""
    if len(views) < FEWEST_VIEWS:
        raise _Unmappable(_refusal(footage, views, matched=False))
    lens, found = to_colmap(working_camera(footage.camera), footage.calibrated), []
    with pycolmap.Database.open(work / "database.db") as database:
        matches = Correspondences(database, views, lens)
        matches.find()
        for number, (model, assumed) in enumerate(Mapper(matches, views, lens).models()):
            (folder := work / f"model-{number}").mkdir(exist_ok=True)
            model.write_binary(folder)
            found.append((folder.name, assumed, sorted(model.reg_image_ids())))
        if not found:
            raise _Unmappable(_refusal(footage, views, database.num_inlier_matches() > 0))
    return sorted(found, key=lambda entry: -len(entry[2]))


def _refusal(footage: Footage, views: ViewStore, matched: bool) -> str:
    if footage.photos and len(views) < FEWEST_VIEWS:
        return f"a map needs at least {FEWEST_VIEWS} overlapping photos, not {len(views)}"
    if matched or any(view.segment is not None for view in views):
        return (
            f"{footage.path} has no parallax: the camera stays in one place or only turns, or the "
            "scene is too far away or moves; a map needs the camera to travel past still ground"
        )
    return f"no two frames of {footage.path} show the same ground clearly enough to be matched"


def _unplaced(views: ViewStore, placed: set[int], photos: bool) -> list[str]:
    """Each run of views that is in no map."""
    runs: list[list[int]] = []
    for view in views:
        if view.id not in placed:
            if runs and runs[-1][1] == view.id - 1:
                runs[-1][1] = view.id
            else:
                runs.append([view.id, view.id])
    ends = (
        [views[i].name if photos else f"{views[i].position:.1f} s" for i in dict.fromkeys(run)]
        for run in runs
    )
    return [f"could not be placed: {' to '.join(names)}" for names in ends]
