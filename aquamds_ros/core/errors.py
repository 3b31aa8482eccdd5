"""Errors whose message is meant for the user."""

from collections.abc import Iterator
from contextlib import contextmanager

INCOMPLETE = 3  # the exit status of a command that had to skip some of its input


class AquaError(Exception):
    """A fault that one line explains. The command line prints it with no traceback."""


class InputError(AquaError, ValueError):
    """An image, message, file or setting that cannot be used."""


class BackendError(AquaError, RuntimeError):
    """A model that cannot be loaded, or a back end that cannot run it."""


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Name the file or topic in any InputError that the block raises."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{subject}: {error}") from error
