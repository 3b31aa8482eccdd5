"""`aquamds run` on many inputs, and on a folder that holds something already."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from aquamds_ros import AquaError
from aquamds_ros.io import manifest
from aquamds_ros.io.sources import Selection
from aquamds_ros.replay import sinks
from aquamds_ros.replay.inputs import open_source
from aquamds_synthesis.demo import DIVE
from support.footage import read_video, shades, write_video

BRIEFLY = ("--outputs=enhanced,relative",)
KILLED = """
import os, signal, sys
from aquamds_ros.cli import main
from aquamds_ros.replay.ledger import Ledger
Ledger.write = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main(sys.argv[1:])
"""


def listed(folder):
    return {
        path.relative_to(folder).as_posix()
        for path in folder.rglob("*")
        if path.is_file() and path.name not in (manifest.FILE, "summary.json", "summary.jpg")
    }


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


def photo(path, shade=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(shades(1, first=shade)[0]).save(path, "JPEG")
    return path


@pytest.fixture
def card(tmp_path):
    folder = tmp_path / "card"
    for name in ("a.jpg", "b.jpg", "one.THM"):
        photo(folder / "DCIM" / name)
    for name in ("one.MP4", "two.mov"):
        write_video(folder / "DCIM" / name, shades(2))
    shutil.copy(folder / "DCIM/one.MP4", folder / "DCIM/one.LRV")
    (folder / "notes.txt").write_text("Dive 3\n" * 200)
    return folder


@pytest.fixture
def written(monkeypatch):
    """The frames that runs write. After the number that `stop_after` holds, Ctrl-C is pressed."""
    write = sinks.Files.write

    class Written(list):
        stop_after = 0

    def noting(self, frame, *rest):
        if len(frames) == frames.stop_after > 0:
            raise KeyboardInterrupt
        write(self, frame, *rest)
        frames.append(frame.name)

    frames = Written()
    monkeypatch.setattr(sinks.Files, "write", noting)
    return frames


def test_everything_on_a_card_is_processed_or_named(aquamds, card, tmp_path):
    photo(tmp_path / "elsewhere/c.jpg")
    (card / "linked").symlink_to(tmp_path / "elsewhere")
    (card / "DCIM/loop").symlink_to(card)
    photo(card / "no suffix")
    shutil.copy(card / "DCIM/one.MP4", card / "recovered.CHK")
    aquamds("run", card, "-o", out := tmp_path / "out", "--outputs=enhanced")
    photos = {f"{name}.png" for name in ("DCIM/a", "DCIM/b", "linked/c", "no suffix")}
    assert listed(out / "enhanced") == photos | {"DCIM/one.mp4", "DCIM/two.mp4", "recovered.mp4"}
    passed_over = {Path(name).name for name in summary(out)["passed_over"]}
    assert passed_over == {"notes.txt", "one.LRV", "one.THM"}
    assert len(open_source(card).losses()) == 3  # the clips, for a command that takes photos

    for name in ("cut.mp4", "raw.GPR"):
        (card / name).write_bytes(b"junk")
    (card / "gone.jpg").symlink_to("nowhere")
    aquamds("run", card, "-o", out, "--outputs=enhanced", "--resume", status=3)
    record = summary(out)
    named = str(record["losses"] + record["inputs"][0]["skip_reasons"])
    assert record["frames"] == 10 and all(n in named for n in ("cut.mp4", "raw.GPR", "gone.jpg"))


def test_several_inputs_with_the_same_name_stay_apart(aquamds, tmp_path):
    first, second = photo(tmp_path / "1/a.jpg"), photo(tmp_path / "2/a.jpg")
    clip = write_video(tmp_path / "1/a.mp4", shades(1))
    aquamds("run", first, second, clip, first, "-o", tmp_path / "out", "--outputs=relative")
    names = {"1/a.tiff", "2/a.tiff", "1/a/000000.tiff"}
    assert listed(tmp_path / "out/relative") == names
    aquamds("run", clip, DIVE, "-o", tmp_path / "both", "--end=0", "--outputs=enhanced", status=3)
    aquamds("run", clip, DIVE, "-o", tmp_path / "both", "--end=0.2", *BRIEFLY, "--overwrite")
    assert {"enhanced/a.mp4", f"bags/{DIVE.stem}/{DIVE.name}"} < listed(tmp_path / "both")


@pytest.mark.parametrize(("stop_after", "again"), [(1, 5), (3, 4), (5, 2)])
def test_the_same_command_resumes(aquamds, card, tmp_path, written, stop_after, again):
    aquamds("run", card, "-o", tmp_path / "whole")
    command = "run", card, "-o", card / "out"
    written[:], written.stop_after = [], stop_after
    aquamds(*command, status=130)
    assert "other inputs or options" in aquamds(*command, "--jpeg", status=1).err
    written[:], written.stop_after = [], 0
    aquamds(*command)
    assert len(written) == again and summary(card / "out")["frames"] == 6
    assert listed(card / "out") == listed(tmp_path / "whole")
    assert (card / "out/frames.csv").read_text() == (tmp_path / "whole/frames.csv").read_text()
    assert len(read_video(card / "out/enhanced/DCIM/one.mp4")) == 2
    assert "--overwrite" in aquamds(*command, status=1).err


def test_results_of_footage_that_was_replaced_are_not_resumed_over(aquamds, card, tmp_path):
    aquamds("run", card, "-o", tmp_path / "out", *BRIEFLY)
    photo(card / "DCIM/a.jpg", shade=9)
    printed = aquamds("run", card, "-o", tmp_path / "out", *BRIEFLY, "--resume", status=1)
    assert "a.jpg is not the footage" in printed.err
    (card / "DCIM/a.jpg").rename(card / "DCIM/a.jpeg")
    printed = aquamds("run", card, "-o", tmp_path / "out", *BRIEFLY, "--resume", status=1)
    assert "a.jpeg is not the footage" in printed.err


def test_overwriting_removes_a_runs_own_files_and_no_others(aquamds, tmp_path):
    out, image = tmp_path / "proj", photo(tmp_path / "a.jpg")
    mine = {"depth/survey.tiff", "enhanced/cover.png", "enhanced.mp4", "notes.txt"}
    for name in mine:
        photo(out / name)
    assert "--overwrite" in aquamds("run", image, "-o", out, status=1).err
    aquamds("run", image, "-o", out, "--overwrite")
    aquamds("run", image, "-o", out, "--overwrite", "--outputs=preview")
    assert listed(out) == mine | {"preview/a.jpg"} and not (out / "normals").exists()

    clip = write_video(tmp_path / "a.mp4", shades(1))
    assert "in the way" in aquamds("run", clip, "-o", out, "--overwrite", status=1).err
    (tmp_path / "bad.jpg").write_bytes(b"junk")
    aquamds("run", tmp_path / "bad.jpg", "-o", out, "--overwrite", status=1)
    assert listed(out) == mine | {"preview/a.jpg"}
    assert "holds the input" in aquamds("run", image, "-o", tmp_path, "--overwrite", status=1).err
    names = [
        frame.name for frame in open_source(tmp_path).events(Selection()) if hasattr(frame, "rgb")
    ]
    assert names == ["a", "proj/depth/survey", "proj/enhanced/cover"]


@pytest.mark.parametrize("form", ["pictures", "sqlite3"])
def test_what_a_killed_run_left_is_overwritten_whole(aquamds, tmp_path, form):
    out = tmp_path / "out"
    words = ["run", DIVE, "-o", out, *BRIEFLY, "--backend=cpu", "--start=1", f"--format={form}"]
    killed = subprocess.run([sys.executable, "-c", KILLED, *words], capture_output=True)
    assert killed.returncode == -signal.SIGKILL and listed(out)
    (out / "notes.txt").write_text("mine")
    for _ in range(2):
        aquamds("run", DIVE, "-o", out, *BRIEFLY, "--end=0.2", "--overwrite")
        assert listed(out) == {"notes.txt", "out.mcap", "metadata.yaml"}


def test_results_of_the_first_release_are_recognised(aquamds, tmp_path):
    out = tmp_path / "in/out"
    for name in ("enhanced.mp4", "summary.jpg", "depth/000007.tiff", "depth/mine.tiff"):
        photo(out / name)
    (out / "frames.csv").write_text("frame,seconds,metres_per_unit\n000007,0.7,1.5\n")
    (out / "summary.json").write_text('{\n  "aquamds_run": 1,\n  "frames": 1\n}\n')
    photo(tmp_path / "in/a.jpg")
    aquamds("run", tmp_path / "in", "-o", out, "--outputs=enhanced", "--overwrite")
    assert listed(out) == {"enhanced/a.png", "depth/mine.tiff"}


def test_a_record_that_is_cut_short_or_points_outside_removes_nothing_else(tmp_path):
    mine, out = photo(tmp_path / "mine.jpg"), tmp_path / "out"
    with manifest.Manifest(out, {}) as record:
        record.claim("a/ours").touch()
        (record.claim_folder(".work") / "scratch").touch()
    with (out / manifest.FILE).open("a") as file:
        file.write(f'\n{json.dumps({"own": ["../mine.jpg", str(mine), "./"], "part": ""})}\n{{"ow')
    with manifest.Manifest(out, {}, overwrite=True):
        assert mine.exists() and [path.name for path in out.iterdir()] == [manifest.FILE]


def test_a_run_that_is_still_going_is_not_resumed_over(tmp_path):
    with manifest.Manifest(tmp_path, {}) as first:
        (path := first.claim("growing.mp4", "clip")).touch()
        second = manifest.Manifest(tmp_path, {}, overwrite=True)
        with pytest.raises(AquaError, match="another run"), second:
            pass
    assert path.exists()
