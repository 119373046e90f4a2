"""Notes and the progress bar, on standard error."""

import sys
from typing import TYPE_CHECKING

from losswright.progress import Progress
from losswright.report.spelling import showable

if TYPE_CHECKING:
    import rich.progress


def say(text: str) -> None:
    """Print a note. Users' text in it is never markup, and never steers the terminal."""
    print(showable(text), file=sys.stderr)


class TerminalProgress(Progress):
    """Notes as they come, and a bar where standard error is a terminal."""

    def __init__(self) -> None:
        self._bar: rich.progress.Progress | None = None
        self._title: str | None = None

    def note(self, text: str) -> None:
        say(text)

    def announce(self, title: str) -> None:
        self._title = title

    def start(self, work: float) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        self.finish()
        title, self._title = self._title or "Training", None
        columns = title, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        self._bar = Progress(
            *columns, console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal
        )
        self._bar.add_task("", total=work)
        self._bar.start()

    def advance(self, work: float) -> None:
        if self._bar:
            self._bar.advance(self._bar.task_ids[0], work)

    def finish(self) -> None:
        if self._bar and not self._bar.disable:
            self._bar.stop()
        self._bar = None
