"""Which footage a folder of labels was made from, so that other footage is never mixed into it."""

import json
from pathlib import Path

from aquamds_ros.core.errors import InputError
from aquamds_ros.io.manifest import fingerprint
from aquamds_synthesis.dataset import write_json

FILE = ".footage.json"
FORMAT_VERSION = 1


def check_footage(footage: Path, folder: Path, may_grow: bool) -> None:
    """Record the footage, or refuse it if it has changed. A folder with no record takes any."""
    if footage.is_dir():
        paths = filter(Path.is_file, footage.rglob("[!.]*"))
        files = {path.relative_to(footage).as_posix(): fingerprint(path) for path in paths}
    else:
        files = {footage.name: fingerprint(footage)}
    if (folder / FILE).exists():
        earlier = json.loads((folder / FILE).read_bytes())["files"]
        names = earlier if may_grow else earlier | files
        if changed := sorted(name for name in names if earlier.get(name) != files.get(name)):
            raise InputError(
                f"{folder} was started on other footage: {changed[0]} has since been replaced, "
                "added or removed; choose another output"
            )
    write_json(folder / FILE, {"format": FORMAT_VERSION, "files": files})
