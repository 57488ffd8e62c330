"""The ways in which a command ends early. Each has its exit status."""

from importlib import import_module
from types import ModuleType


class UserError(Exception):
    """The input is wrong. The message names the file, line or key, and the remedy. Exit status 2."""


class RunError(Exception):
    """The work failed for a known reason that is no fault in the input. Exit status 1."""


class Interrupted(BaseException):  # like KeyboardInterrupt, so that no `except Exception` swallows it
    """A signal stopped the work, after it was saved. Exit status 128 + the signal's number."""

    def __init__(self, signal: int) -> None:
        super().__init__(f"stopped by signal {signal}; run the same command to continue")
        self.signal = signal


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise UserError(f"this needs {module}: run `pip install '.[{extra}]'` in the nmt checkout") from error
