"""The error that marks a user's mistake."""


class InputError(ValueError):
    """Data or options that cannot be used. The message names the cause and the remedy.

    The command prints it without a traceback and exits with status 2.
    """
