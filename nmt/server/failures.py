"""Describes a failure for the log, without any of the users' text."""

import traceback


class Failure(Exception):
    """A request failed, and its input is not known to be at fault. The message holds none of its text."""


def describe(error: BaseException) -> str:
    """Name an error's type and the lines of code that led to it. Its message is left out, since it may quote a text."""
    if isinstance(error, Failure):
        return str(error)
    return f"{type(error).__name__}, at\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"
