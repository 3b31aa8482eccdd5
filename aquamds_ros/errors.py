"""Errors whose message is meant for the user."""


class AquaError(Exception):
    """A fault that one line explains. The command line prints it with no traceback."""


class InputError(AquaError, ValueError):
    """A picture, message, file or setting that cannot be used."""


class BackendError(AquaError, RuntimeError):
    """A model that cannot be loaded, or a back end that cannot run it."""
