"""The ``losswright`` command. Nothing heavy is imported until a command runs, so that ``--help`` is instant."""

import sys

from losswright.cli.commands import app
from losswright.cli.console import say
from losswright.errors import InputError, Interrupted
from losswright.process import collect_less


def main() -> None:
    """A user's mistake is one message and exit status 2."""
    collect_less()
    # Windows would write redirected results in a code page that lacks most letters.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app(prog_name="losswright")
    except InputError as error:
        say(f"Error: {error}")
        sys.exit(2)
    except Interrupted as error:
        say(f"{error} The same command goes on from the networks that had finished.")
        sys.exit(130 if isinstance(error.__cause__, KeyboardInterrupt) else 1)
