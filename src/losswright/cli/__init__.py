"""The ``losswright`` command. Nothing heavy is imported until a command runs, so that ``--help`` is instant."""

import os
import sys

from losswright.cli.commands import app
from losswright.cli.console import say
from losswright.errors import InputError, Interrupted
from losswright.process import collect_less


def main() -> None:
    """A user's mistake is one message and exit status 2."""
    collect_less()
    try:
        if sys.stdout is None:
            raise InputError("Standard output is closed. To discard it, redirect it to the null device.")
        # Windows would write redirected results in a code page that lacks most letters.
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        try:
            # On Windows, a pattern such as --view gene_* would be matched against the names of files.
            app(prog_name="losswright", windows_expand_args=False)
        finally:
            sys.stdout.flush()
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except Interrupted as error:
        say(f"{error} The same command goes on from the networks that had finished.")
        sys.exit(130 if isinstance(error.__cause__, KeyboardInterrupt) else 1)
    except OSError as error:
        say(f"Error: {error.filename or 'Cannot write the output'}: {error.strerror or error}.")
        if error.filename is None:  # or Python would try again at exit, and report that too
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2)
