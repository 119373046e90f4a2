"""What a running study tells whoever waits for it."""


class Progress:
    """Says nothing. The terminal's progress bar overrides it."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def announce(self, title: str) -> None:
        """The work that starts next is not training, but this."""

    def start(self, work: float) -> None:
        """Work begins."""

    def advance(self, work: float) -> None:
        """That much of the work is done."""

    def finish(self) -> None:
        """The work is over, for whatever reason."""
