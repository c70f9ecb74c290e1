"""Failures whose message is enough to act on. The command prints them without a traceback."""


class InputError(ValueError):
    """Bad input or usage: exit status 2."""


class RunError(RuntimeError):
    """The machines failed us, as with a full disk or lost workers: exit status 1."""
