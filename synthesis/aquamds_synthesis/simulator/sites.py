"""What inspection sees: tanks and pools, harbours, and bare mud."""

from collections.abc import Callable

import numpy as np

from aquamds_ros.core.arrays import Floats
from aquamds_synthesis.draws import Rng, log_uniform, sometimes
from aquamds_synthesis.simulator import props, shapes
from aquamds_synthesis.simulator.materials import Material, draw_material
from aquamds_synthesis.simulator.props import UP, Props
from aquamds_synthesis.simulator.terrain import Terrain

# Linear albedos of large painted surfaces. Most are close to some water's own colour.
_WALL_COLOURS = (
    (0.05, 0.2, 0.45),
    (0.15, 0.45, 0.6),
    (0.04, 0.22, 0.2),
    (0.02, 0.03, 0.05),
    (0.06, 0.06, 0.06),
    (0.25, 0.25, 0.24),
    (0.6, 0.6, 0.6),
    (0.25, 0.06, 0.04),
)


def _paint(rng: Rng, tiled: float) -> Material:
    """From spotless to stained, and with the chance `tiled` laid in tiles or plates."""
    material, wear = draw_material(rng, "paint"), log_uniform(rng, 0.05, 1.5)
    pitch = log_uniform(rng, 0.1, 1.5)
    joints = pitch, rng.uniform(0.01, 0.04) / pitch**0.5, sometimes(rng, tiled, rng.uniform(0.2, 1))
    colour = np.array(_WALL_COLOURS[rng.integers(len(_WALL_COLOURS))])
    return material._replace(
        colour=np.minimum(colour * np.exp(rng.normal(0, 0.2, 3) + rng.normal(0, 0.3)), 0.9),
        cover=material.cover + np.array([1 / wear, 0]),
        contrast=material.contrast * wear,
        bump=material.bump * wear / 2,
        silt=material.silt * 0,
        joints=np.array([*joints, 0]),
    )


def _inside(rng: Rng, terrain: Terrain, count: int) -> Floats:
    return terrain.under(rng.uniform(-0.85, 0.85, (count, 2)) * terrain.half_size)


def _blocks(rng: Rng, centres: Floats, sizes: Floats, tilt: float) -> Floats:
    """Boxes with sharp edges, as six faces each."""
    faces = np.repeat(shapes.cube().reshape(1, 12, 2, 3), len(centres), 0)
    return shapes.placed(rng, faces, centres, sizes, tilt).reshape(-1, 2, 2, 3)


def basin(rng: Rng, terrain: Terrain) -> Props:
    height = log_uniform(rng, 2, 7) / 2
    faces = (shapes.cube() + UP) * (*terrain.half_size, height) + UP * 0.005
    walls, floor = _paint(rng, 0.35), _paint(rng, 0.35)
    yield faces[:4], walls
    yield faces[4:5], walls if rng.random() < 0.4 else floor
    for _ in range(rng.integers(4)):  # lanes, windows and signs, laid on a wall or the floor
        face = faces[rng.integers(5)]
        low, span = rng.uniform(0, 0.7, 2), rng.permutation([0.3, log_uniform(rng, 0.01, 0.2)])
        steps = low + np.moveaxis(np.mgrid[:2, :2], 0, -1) * span
        patch = face[0, 0] + steps @ (np.array([face[1, 0], face[0, 1]]) - face[0, 0])
        yield (patch + 0.002 * (UP * height - patch))[None], "paint"


def equipment(rng: Rng, terrain: Terrain) -> Props:
    """Test targets, crates, drums and stones on the floor."""
    for _ in range(rng.integers(1, 4)):
        sizes = rng.uniform(0.15, 0.6, (2, 3)) * (1, 0.03, 1)
        board = draw_material(rng, "white")
        pattern = log_uniform(rng, 0.04, 0.25), rng.uniform(0, 0.3), 0.95, rng.integers(2)
        boards = _blocks(rng, _inside(rng, terrain, 2) + UP * sizes, sizes, 0.25)
        yield boards, board._replace(joints=np.array(pattern)) if rng.random() < 0.5 else "paint"
    for kind in ("paint", "white", "metal"):
        count = int(rng.integers(1, 5))
        sizes = log_uniform(rng, 0.06, 0.3) * np.exp(rng.normal(0, 0.4, (count, 3)))
        yield _blocks(rng, _inside(rng, terrain, count) + UP * sizes, sizes, 0.02), kind
        radius = log_uniform(rng, 0.02, 0.2)
        start = _inside(rng, terrain, count) + UP * radius
        along = np.where(rng.random((count, 1)) < 0.5, UP, rng.normal(0, 1, (count, 3)) * (1 - UP))
        ends = start + along * radius**0.5 * rng.uniform(0.7, 4, (count, 1))
        yield shapes.tubes(shapes.lines(start - UP * along * radius, ends, 2), radius, 12), kind
    count = int(rng.integers(1, 14))
    sizes = log_uniform(rng, 0.06, 0.3) * np.exp(rng.normal(0, 0.3, (count, 3)))
    stones = shapes.rocks(rng, count, 19, 0.3, 8)
    yield (
        shapes.placed(rng, stones, _inside(rng, terrain, count) + UP * sizes / 2, sizes, 1),
        "rock",
    )


def quay(rng: Rng, terrain: Terrain) -> Props:
    """A long wall, flat or of sheet piles."""
    along = np.linspace(-25, 25, 600)
    wave = np.sin(along * 2 * np.pi / rng.uniform(0.8, 1.6)).clip(-0.6, 0.6)
    across = rng.uniform(1.5, 5) + wave * sometimes(rng, 0.5, rng.uniform(0.1, 0.3))
    grid = np.stack(np.broadcast_arrays(across, along, np.array([[-8.0], [14]])), -1)
    yield grid[None], _paint(rng, 0.4) if rng.random() < 0.6 else "metal"


def ship(rng: Rng, terrain: Terrain) -> Props:
    size = np.array([[10.0, 2.5, 2.5]]) * log_uniform(rng, 0.5, 1.6)
    centre = terrain.under(rng.normal(0, 2, (1, 2))) + UP * (size + rng.uniform(0.5, 2))
    spheres = shapes.spheres(1, 60)
    hull = spheres / np.linalg.norm(spheres, rng.uniform(2.2, 5), -1, keepdims=True)
    yield shapes.placed(rng, hull, centre, size, 0.02), _paint(rng, 0.4)


def nets(rng: Rng, terrain: Terrain) -> Props:
    mesh, side = log_uniform(rng, 0.08, 0.3), rng.uniform(3, 7)
    steps = np.arange(-side, side, mesh)
    x, z = np.meshgrid(steps, steps)
    sheet = np.dstack([x, rng.uniform(0, 1) * np.cos(x / side * 2) * np.cos(z / side), z])[None]
    sheet = shapes.placed(rng, sheet, _inside(rng, terrain, 1), np.ones((1, 3)), 0.15)[0]
    twines = np.concatenate([sheet[:, ::4], sheet.swapaxes(0, 1)[:, ::4]])
    material = draw_material(rng, rng.choice(["weed", "white", "paint"]))
    yield shapes.tubes(twines, mesh * rng.uniform(0.03, 0.12), 3), material


def chains(rng: Rng, terrain: Terrain) -> Props:
    turn = np.linspace(0, 1.95 * np.pi, 10)[:, None]
    for foot in _inside(rng, terrain, int(rng.integers(1, 4))):
        link = log_uniform(rng, 0.05, 0.2)
        axes = np.linalg.qr(np.column_stack([UP + rng.normal(0, 0.3, 3), np.eye(3)[:, :2]]))[0].T
        along, number = axes[0] * np.sign(axes[0, 2]), np.arange(int(6 / link))
        rings = along * (np.cos(turn) + 1.4 * number[:, None, None])
        rings = rings + 0.55 * np.sin(turn) * axes[1 + number % 2, None]
        yield shapes.tubes(foot + link * rings, 0.2 * link, 5), draw_material(rng, "metal")


def mud(rng: Rng, terrain: Terrain) -> Props:
    """A blanket over the terrain, with next to no pattern."""
    sand, relief = draw_material(rng, "sand"), log_uniform(rng, 0.1, 0.7)
    smooth = sand._replace(
        cover=sand.cover + np.array([3, 0]),
        contrast=sand.contrast * relief,
        bump=sand.bump * relief,
    )
    yield terrain.grid[None] + UP * 0.01, smooth


# For each kind of site, its props with the share of scenes that has each.
SITES: dict[str, dict[Callable[[Rng, Terrain], Props], float]] = {
    "tank": {basin: 1, equipment: 0.9, props.frames: 0.25, props.ropes: 0.2, nets: 0.05},
    "harbour": {
        quay: 0.55,
        ship: 0.45,
        nets: 0.25,
        chains: 0.5,
        equipment: 0.3,
        props.pilings: 0.35,
        props.rubble: 0.5,
        props.boulders: 0.3,
        props.ropes: 0.4,
        props.shoals: 0.2,
    },
    "mud": {
        mud: 1,
        chains: 0.1,
        props.rubble: 0.3,
        props.boulders: 0.3,
        props.pipes: 0.2,
        props.frames: 0.3,
        props.debris: 0.3,
        props.shoals: 0.3,
    },
}
