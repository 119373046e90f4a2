"""What was worked out from an input, kept by the input's content so that it is worked out once."""

import hashlib
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs

from losswright.progress import Progress

Batches = Iterable[tuple[Sequence[int], np.ndarray]]

_KEYS_A_QUERY = 500
_WAIT_SECONDS, _TICK_SECONDS = 60, 2
_NOT_DAMAGE = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_FULL)


def cache_folder() -> Path:
    return Path(os.environ.get("LOSSWRIGHT_CACHE") or platformdirs.user_cache_dir("losswright")).expanduser()


def file_hash(path: Path) -> bytes:
    """A hash of the file's content. A study asks for it several times, and reads the file once."""
    status = path.stat()
    # Within one tick of the file system's clock, a file can change again and keep its time.
    read = (
        _hash_of
        if time.time() - max(status.st_mtime, status.st_ctime) > _TICK_SECONDS
        else _hash_of.__wrapped__
    )
    return read(str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@lru_cache(maxsize=1_000_000)
def _hash_of(path: str, *version: int) -> bytes:
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def cached_rows(
    identity: str,
    keys: Sequence[bytes],
    compute: Callable[[list[int]], Batches],
    *,
    dtype: type,
    doing: str,
    progress: Progress,
) -> np.ndarray:
    """One row for each of `keys`, which must not be empty, from the cache where it has one.

    Args:
        identity: Everything besides the input that a row depends on.
        keys: A hash of each input.
        compute: Takes the positions of the distinct inputs that the cache lacks, and yields some of those
            positions with their rows until all are done. It is not called if the cache lacks none.
        dtype: The type of the rows.
        doing: The title of the progress bar.
        progress: Told of each batch.
    """
    first: dict[bytes, int] = {}
    origin = np.array([first.setdefault(key, position) for position, key in enumerate(keys)])
    rows: Any = None

    def place(position: int, row: np.ndarray) -> None:
        nonlocal rows
        rows = np.empty((len(keys), len(row)), dtype) if rows is None else rows
        rows[position] = row

    with closing(_Store(identity, progress)) as store:
        for key, value in store.read(list(first)):
            place(first.pop(key), np.frombuffer(value, dtype))
        if first:
            batches = compute(list(first.values()))
            progress.note(f"{doing}: {len(first):,} not yet in the cache.")
            progress.announce(doing)
            progress.start(len(first))
            try:
                for positions, batch in batches:
                    for position, row in zip(positions, batch, strict=True):
                        place(position, row)
                    store.write([(keys[position], rows[position].tobytes()) for position in positions])
                    progress.advance(len(positions))
            finally:
                progress.finish()
    repeats = np.flatnonzero(origin != np.arange(len(keys)))
    rows[repeats] = rows[origin[repeats]]
    return rows


def cached_count(identity: str, compute: Callable[[], int]) -> int:
    """One whole number, such as the width of an encoder's vectors, which would take loading the encoder."""
    rows = cached_rows(
        "counts",
        [identity.encode()],
        lambda _: [([0], np.array([[compute()]]))],
        dtype=np.int64,
        doing="",
        progress=Progress(),
    )
    return int(rows[0, 0])


class _Store:
    """An SQLite file, whose transactions and locks make it safe to interrupt and to share between processes."""

    def __init__(self, identity: str, progress: Progress) -> None:
        self._path = cache_folder() / f"{hashlib.sha256(identity.encode()).hexdigest()[:32]}.sqlite"
        self._progress = progress
        self._connection: sqlite3.Connection | None = None
        self._is_usable = True

    def read(self, keys: list[bytes]) -> Iterable[tuple[bytes, bytes]]:
        for start in range(0, len(keys), _KEYS_A_QUERY):
            wanted = keys[start : start + _KEYS_A_QUERY]
            query = f"SELECT key, value, checksum FROM rows WHERE key IN ({','.join('?' * len(wanted))})"
            # SQLite notices damage to its own structure, but not to the values.
            for key, value, checksum in self._execute(sqlite3.Connection.execute, query, wanted):
                if isinstance(value, bytes) and key in wanted and zlib.crc32(key + value) == checksum:
                    yield key, value

    def write(self, entries: list[tuple[bytes, bytes]]) -> None:
        records = [(key, value, zlib.crc32(key + value)) for key, value in entries]
        self._execute(sqlite3.Connection.executemany, "REPLACE INTO rows VALUES (?, ?, ?)", records)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _execute(self, method: Callable[..., sqlite3.Cursor], statement: str, values: list[Any]) -> list[Any]:
        """After a failure, start the file afresh. After a second one, go on without it."""
        for is_last in (False, True):
            if not self._is_usable:
                break
            try:
                self._connection = self._connection or self._connect()
                with self._connection:
                    return method(self._connection, statement, values).fetchall()
            except (sqlite3.Error, OSError, UnicodeError) as error:
                self.close()
                if is_last or getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                    self._is_usable = False
                    self._progress.note(f"Going on without the cache in {self._path.parent}: {error}.")
                else:
                    with suppress(OSError):
                        self._path.unlink()
        return []

    def _connect(self) -> sqlite3.Connection:
        # Vectors can give away the text behind them, so the folder is private.
        self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._connection = sqlite3.connect(self._path, timeout=_WAIT_SECONDS)
        self._connection.executescript(
            "PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS rows (key BLOB PRIMARY KEY, value, checksum)"
        )
        return self._connection
