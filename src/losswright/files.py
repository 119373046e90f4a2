"""Writing a file so that it is either whole or absent."""

import os
from pathlib import Path

from losswright.errors import InputError


def write_atomically(path: Path, content: bytes | str) -> None:
    """Write beside ``path``, then rename: a kill or a full disk never leaves half a file under that name."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    finally:
        if partial.exists():
            partial.unlink()
