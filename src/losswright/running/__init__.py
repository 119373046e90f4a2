"""Running jobs on workers, within deadlines, and going on after an interruption."""
