"""Settings for the processes that are losswright's own: the command, and its workers."""

import atexit
import gc


def collect_less() -> None:
    """torch's import leaves so many objects that walking them costs half a second at exit, and more before."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
