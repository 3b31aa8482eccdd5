import pytest

import aquamds_ros.mapping  # noqa: F401  (before pycolmap; it says why)
from aquamds_ros.cli import main


@pytest.fixture(scope="session")
def aquamds_map():
    pytest.importorskip("pycolmap")

    def run(source, output, *options):
        return main(["map", str(source), "-o", str(output), "--threads", "1", *map(str, options)])

    return run
