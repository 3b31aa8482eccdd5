"""Means over frames, and a page with the worst of them."""

import html
import json
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import Any

from aquamds_ros.io.images import write_image
from aquamds_training.evaluation.scoring import Scored

_HEAD = """<!doctype html><meta charset=utf-8><title>aquamds eval</title>
<style>body {font-family: sans-serif} th {text-align: left}</style>"""
_WORST = 8
_RANKING = {
    "abs_rel": 1,
    "psnr": -1,
    "grey_error": 1,
    "niqe": 1,
}  # the first that is there; its sign


class Report:
    def __init__(self) -> None:
        self.frames: dict[str, dict[str, float]] = {}
        self._worst: list[Scored] = []

    def add(self, scored: Scored) -> None:
        def badness(one: Scored) -> float:
            return next(
                (
                    sign * one.metrics[name]
                    for name, sign in _RANKING.items()
                    if name in one.metrics
                ),
                0,
            )

        self.frames[scored.name] = scored.metrics
        self._worst = sorted([*self._worst, scored], key=badness, reverse=True)[:_WORST]

    def means(self) -> dict[str, float]:
        columns = defaultdict(list)
        for metrics in self.frames.values():
            for name, value in metrics.items():
                columns[name].append(value)
        return {name: round(fmean(values), 5) for name, values in columns.items()}

    def write(self, folder: Path, summary: dict[str, Any]) -> Path:
        rows = "".join(
            f"<tr><th>{name}<td>{html.escape(str(value))}" for name, value in summary.items()
        )
        page = f"{_HEAD}<table>{rows}</table><h2>The worst frames</h2>"
        for rank, scored in enumerate(self._worst, 1):
            write_image(folder / f"worst-{rank}.jpg", scored.strip)
            figures = ", ".join(
                f"{name} {scored.metrics[name]:.3f}" for name in _RANKING if name in scored.metrics
            )
            page += (
                f"<p>{html.escape(scored.name)}: {figures}<br><img src=worst-{rank}.jpg alt=''>\n"
            )
        (folder / "scores.json").write_text(
            json.dumps(summary | {"by_frame": self.frames}, indent=1)
        )
        (folder / "index.html").write_text(page, encoding="utf-8", errors="replace")
        return folder / "index.html"
