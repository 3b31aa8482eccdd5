"""The simulated dives that metric depth is measured on. Each is rendered once, as a bag."""

import shutil

from aquamds_ros.io.bags.reader import Bag

SIZE, FRAMES, RATE = (320, 240), 120, 10
_LOOKS = ("forward", "oblique", "down")
_TERRAINS = ("plain", "reef", "canyon", "wall")
_WATERS = ("clear", "turbid", "lamps", "mono")
_HAZARDS = ("", "snow", "fish", "", "caustics", "overlay", "tilt")
_ROUTES = {3: "wall", 9: "net", 12: "wall", 18: "net"}
_ROUTES |= dict.fromkeys((4, 6, 8, 13, 15, 17), "manoeuvres")


def recipe(seed):
    """Look, water, terrain, route and hazard. Any 24 seeds in a row have the same mix."""
    n = seed % 24
    water = _WATERS[(n // 3 + n // 12) % 4]
    return _LOOKS[n % 3], water, _TERRAINS[n % 4], _ROUTES.get(n, "loop"), _HAZARDS[n % 7]


def name(seed):
    return "-".join(filter(None, (str(seed), *recipe(seed))))


def rendered(seed, folder):
    path = folder / name(seed)
    if not path.exists():
        from aquamds_synthesis.simulator.dive import Dive, write_bag

        *scene, hazard = recipe(seed)
        unfinished = folder / ".unfinished" / path.name
        shutil.rmtree(unfinished, ignore_errors=True)
        write_bag(unfinished, Dive(seed, SIZE, *scene, [hazard]), FRAMES, RATE, True, False, True)
        unfinished.rename(path)
    return path


def records(path):
    """Each message's topic, its time of recording in seconds, and the message."""
    bag = Bag(path)
    for record in bag.records({channel.topic for channel in bag.counts}):
        yield record.channel.topic, record.time * 1e-9, bag.deserialise(record)
