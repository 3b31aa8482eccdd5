"""What stands, lies and swims on a seabed. Each function yields grids, and their material."""

from collections.abc import Callable, Iterator

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng, log_uniform
from aquamds_synthesis.simulator import shapes
from aquamds_synthesis.simulator.materials import Material
from aquamds_synthesis.simulator.terrain import Terrain

Props = Iterator[tuple[Floats, str | Material]]
UP = np.array([0.0, 0.0, 1.0])


def _spots(rng: Rng, terrain: Terrain, count: int, spread: float, clumps: int = 0) -> Floats:
    xy = rng.normal(0, spread, (clumps or count, 2))
    if clumps:
        xy = xy[rng.integers(clumps, size=count)] + rng.normal(0, rng.uniform(0.3, 1.5), (count, 2))
    return terrain.under(xy)


def _sizes(rng: Rng, count: int, typical: float, height: float = 0.7) -> Floats:
    spread = rng.normal(0, 0.45, (count, 1)).clip(max=0.8) + rng.normal(0, 0.2, (count, 3))
    return typical * np.exp(spread) * (1, 1, height)


def _heading(rng: Rng, count: int) -> Floats:
    angle = rng.uniform(0, 2 * np.pi, count)
    return np.column_stack([np.cos(angle), np.sin(angle), np.zeros(count)])


def boulders(rng: Rng, terrain: Terrain) -> Props:
    roughness, facets = rng.uniform(0.05, 0.4), int(rng.choice([0, 8, 16]))
    for typical, most, rows, spread in ((1.0, 24, 40, 8), (0.35, 120, 19, 6)):
        count = int(rng.integers(2, most))
        sizes = _sizes(rng, count, typical * log_uniform(rng, 0.6, 1.4), rng.uniform(0.45, 1.1))
        centres = _spots(rng, terrain, count, spread, int(rng.choice([0, 14]))) + sizes * UP * 0.3
        grids = shapes.rocks(rng, count, rows, roughness, facets)
        yield shapes.placed(rng, grids, centres, sizes, 0.3), "rock"


def rubble(rng: Rng, terrain: Terrain) -> Props:
    count = int(log_uniform(rng, 200, 1800))
    sizes = _sizes(rng, count, log_uniform(rng, 0.03, 0.12))
    centres = _spots(rng, terrain, count, 4, int(rng.choice([0, 25])))
    grids = shapes.rocks(rng, count, 5, 0, 4)
    yield shapes.placed(rng, grids, centres, sizes, 0.5), rng.choice(["rock", "sand"])


def corals(rng: Rng, terrain: Terrain) -> Props:
    for height in (0.9, rng.choice([0.15, 1.8])):  # heads; then tables or sponges
        count = int(rng.integers(8, 70))
        sizes = _sizes(rng, count, log_uniform(rng, 0.13, 0.4), height)
        centres = _spots(rng, terrain, count, 4.5, 12) + UP * sizes[:, :1] * 0.5
        grids = shapes.rocks(rng, count, 19, rng.uniform(0.2, 0.7), 0)
        yield shapes.placed(rng, grids, centres, sizes, 0.2), "coral"
    roots = np.repeat(_spots(rng, terrain, int(rng.integers(3, 25)), 4), 30, 0)
    reach = (rng.normal(0, 0.5, roots.shape) + UP * 0.8) * rng.uniform(0.2, 0.6)
    branches = shapes.lines(roots, roots + reach, 3, rng.normal(0, 0.04, roots.shape))
    yield shapes.tubes(branches, rng.uniform(0.008, 0.03), 4), "coral"


def weeds(rng: Rng, terrain: Terrain) -> Props:
    length = log_uniform(rng, 0.25, 2.5)
    count = int(rng.uniform(150, 600) / length)
    roots = _spots(rng, terrain, count, 3.5, 10)
    tips = roots + (UP + rng.normal(0, 0.25, (count, 3)) + rng.normal(0, 0.2, 3)) * length
    blades = shapes.lines(roots, tips, 4, rng.normal(0, 0.1 * length, (count, 3)))
    yield shapes.tubes(blades, 0.03 * length**0.5, 3, 0.15), "weed"


def pipes(rng: Rng, terrain: Terrain) -> Props:
    count = int(rng.integers(2, 8))
    middle, half = _spots(rng, terrain, count, 3.5), _heading(rng, count) * rng.uniform(2, 14)
    radius = rng.uniform(0.05, 0.3, (count, 1))
    start, end = (terrain.under((middle + side * half)[:, :2]) + UP * radius for side in (-1, 1))
    flanges = np.where(np.arange(60) % 12 < 2, rng.choice([1, 1.3]), 1)
    yield shapes.tubes(shapes.lines(start, end, 60), radius * flanges, 12), "metal"


def pilings(rng: Rng, terrain: Terrain) -> Props:
    xy = np.moveaxis(np.mgrid[-3:4, -1:2], 0, -1).reshape(-1, 2) * rng.uniform(2, 5, 2)
    feet = terrain.under(xy + rng.normal(0, 2, 2)) - UP * 0.5
    tops = feet + UP * log_uniform(rng, 2, 14) + rng.normal(0, 0.3, feet.shape)
    grids = shapes.tubes(shapes.lines(feet, tops, 24), log_uniform(rng, 0.08, 0.5), 12)
    yield grids + 0.012 * shapes.waves(rng, grids, 4), "metal"


def frames(rng: Rng, terrain: Terrain) -> Props:
    corners = np.moveaxis(np.mgrid[:3, :2, :2], 0, -1).reshape(-1, 3)
    first, second = np.triu_indices(len(corners), 1)
    steps = np.abs(corners[first] - corners[second])
    for foot in _spots(rng, terrain, int(rng.integers(1, 5)), 4.5):
        kept = (steps.max(1) == 1) & (rng.random(len(steps)) < 0.9 / steps.sum(1) ** 2)
        joints = shapes.placed(rng, corners[None, None], foot[None], _sizes(rng, 1, 1.1, 1), 0.1)[
            0, 0
        ]
        bars = shapes.lines(joints[first[kept]], joints[second[kept]], 2)
        yield shapes.tubes(bars, log_uniform(rng, 0.02, 0.1), 8), rng.choice(["metal", "paint"])


def ropes(rng: Rng, terrain: Terrain) -> Props:
    count = int(rng.integers(2, 8))
    start = _spots(rng, terrain, count, 3)
    end = start + _heading(rng, count) * rng.uniform(0, 5, (count, 1)) + UP * rng.uniform(1, 8)
    moored = shapes.lines(start, end, 50, rng.normal(0, 0.4, (count, 3)))
    laid = shapes.lines(start, _spots(rng, terrain, count, 7), 50, rng.normal(0, 1, (count, 3)))
    for paths in (moored, terrain.under(laid[..., :2]) + UP * 0.03):
        radius = rng.uniform(0.006, 0.03, (count, 1))
        yield shapes.tubes(paths, radius, 5), rng.choice(["white", "paint", "metal"])


def wrecks(rng: Rng, terrain: Terrain) -> Props:
    size = np.array([[4.0, 1.2, 1.0]]) * log_uniform(rng, 0.5, 2)
    centre = _spots(rng, terrain, 1, 4) + size * UP * 0.5
    cabins = shapes.boxes(5) * rng.uniform(0.05, (0.25, 0.7, 0.9), (5, 1, 1, 3))
    cabins += rng.uniform((-0.8, -0.2, 1), (0.4, 0.2, 1.3), (5, 1, 1, 3))
    ship = np.concatenate([shapes.hulls(1), cabins])
    whole = shapes.placed(rng, ship.reshape(1, 1, -1, 3), centre, size, 0.25)
    yield whole.reshape(ship.shape), "metal"


def panels(rng: Rng, terrain: Terrain) -> Props:
    """Smooth painted things as large as a wall: a hull overhead, and the sides of a tank."""
    size = np.array([[5.0, 1.5, 1.0]]) * log_uniform(rng, 0.6, 1.6)
    afloat = _spots(rng, terrain, 1, 3) + UP * (size + rng.uniform(0.8, 2.5))
    yield shapes.placed(rng, shapes.hulls(1), afloat, size, 0.03), "paint"
    sizes = _sizes(rng, 3, 2.5, 1) * (1.5, 0.04, 1)
    yield shapes.placed(rng, shapes.boxes(3), _spots(rng, terrain, 3, 4), sizes, 0.02), "paint"


def debris(rng: Rng, terrain: Terrain) -> Props:
    for kind in ("metal", rng.choice(["paint", "white", "white"])):
        count = int(rng.integers(3, 22))
        typical, height = (0.35, 0.8) if kind == "metal" else (0.14, log_uniform(rng, 0.04, 1))
        sizes = _sizes(rng, count, typical, height)
        centres = _spots(rng, terrain, count, 4) + UP * (sizes * 0.7 + 0.02)
        yield shapes.placed(rng, shapes.boxes(count), centres, sizes, 0.2), kind


def shoals(rng: Rng, terrain: Terrain) -> Props:
    for most, length in ((150, 0.06), (12, 0.22)):
        count = int(log_uniform(rng, 2, most))
        centres = _spots(rng, terrain, count, 3, 4) + UP * rng.uniform(0.3, 2.5, (count, 1))
        grids = shapes.placed(rng, shapes.fish(count), centres, _sizes(rng, count, length, 1), 0.2)
        yield grids, rng.choice(["paint", "metal"])


# With the share of scenes that has each.
PROPS: dict[Callable[[Rng, Terrain], Props], float] = {
    boulders: 0.7,
    rubble: 0.6,
    corals: 0.35,
    weeds: 0.15,
    pipes: 0.3,
    pilings: 0.25,
    frames: 0.3,
    ropes: 0.4,
    wrecks: 0.15,
    panels: 0.1,
    debris: 0.5,
    shoals: 0.35,
}
