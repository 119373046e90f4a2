"""The errors that the command turns into one message."""


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause and the remedy.

    The command prints it without a traceback and exits with status 2.
    """


class Interrupted(RuntimeError):
    """A study stopped through no mistake of the user's. With an output folder, the same call goes on."""
