"""Where a run's weights came from."""

import hashlib
import os
import subprocess
from collections.abc import Iterable
from pathlib import Path


def digest(paths: Iterable[Path]) -> str:
    """The SHA-256 of the files' contents, one after another."""
    total = hashlib.sha256()
    for path in paths:
        total.update(path.read_bytes())
    return total.hexdigest()


def commit() -> str | None:
    """Of this code, if it runs from a clone. A copy can say it in AQUAMDS_COMMIT."""
    root = Path(__file__).parents[2]
    if "AQUAMDS_COMMIT" in os.environ or not (root / ".git").exists():
        return os.getenv("AQUAMDS_COMMIT")
    words = ["git", "describe", "--always", "--dirty", "--abbrev=12", "--exclude=*"]
    return subprocess.run(words, cwd=root, capture_output=True, text=True).stdout.strip() or None
