"""Stopping between frames, so that no file is left half written."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


@contextmanager
def interruption(on_signal: Callable[[], None] = lambda: None) -> Iterator[threading.Event]:
    """Ctrl-C, SIGTERM and a closed terminal set the event, and the block decides when to stop."""
    asked = threading.Event()

    def ask(*_: object) -> None:
        asked.set()
        on_signal()

    with ExitStack() as restore:
        for number in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            # nohup ignores SIGHUP so that the run outlives its terminal.
            if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN:
                restore.callback(signal.signal, number, signal.signal(number, ask))
        yield asked
