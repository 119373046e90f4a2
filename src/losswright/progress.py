"""What a running study tells whoever waits for it."""


class Progress:
    """Says nothing. The terminal's progress bar overrides it."""

    def note(self, text: str) -> None:
        """Something that the user should know now."""

    def start(self, work: float) -> None:
        """Training begins."""

    def advance(self, work: float) -> None:
        """That much of the work is done."""

    def finish(self) -> None:
        """Training is over, for whatever reason."""
