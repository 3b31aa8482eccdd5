"""When a sensor's message was measured, on the camera's clock."""

from collections import deque

from aquamds_ros.core.errors import InputError

# A sensor shares the camera's clock if its promptest message is stamped within these seconds of
# its arrival. Ahead is possible because the camera's own images arrive late.
_BEHIND, _AHEAD = 10.0, 1.0
_UNSET = 1e-3  # seconds; an earlier stamp is zero or a placeholder
_MEMORY = 60.0  # seconds
_REORDERING = 1.0  # seconds; a stamp further back than this means that the clock was set


class SensorClock:
    """Stamps are believed, late or not, unless they come from an unrelated clock."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._leads: deque[tuple[float, float]] = deque()  # arrival, and stamp - arrival, falling
        self._stamp, self._arrival, self._value = 0.0, 0.0, object()

    def date(self, stamp: float, arrival: float, value: object) -> float:
        """`arrival` is on the camera's clock. `value` is what the message says, to compare."""
        if stamp < _UNSET:
            return arrival
        last_stamp, last_arrival, last_value = self._stamp, self._arrival, self._value
        self._stamp, self._arrival, self._value = stamp, arrival, value
        if stamp == last_stamp:
            if value == last_value:
                raise InputError(f"{self._name} repeats one old message")
            return arrival  # the driver measures, but its clock stands still
        leads, lead = self._leads, stamp - arrival
        if stamp < last_stamp - _REORDERING or arrival < last_arrival - _REORDERING:
            leads.clear()
        while leads and leads[-1][1] <= lead:
            leads.pop()
        leads.append((arrival, lead))
        while arrival - leads[0][0] > _MEMORY:
            leads.popleft()
        promptest = leads[0][1]
        return stamp if -_BEHIND < promptest < _AHEAD else stamp - promptest
