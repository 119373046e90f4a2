"""The folder of one study: claimed before training, filled as stacks finish, and never shared."""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import joblib
import torch

import losswright
from losswright.errors import InputError
from losswright.files import write_atomically

_MARK = ".study"


class FirstFree(str):
    """A folder name that gains a number, ``name-2`` and so on, while another study has it."""


def fingerprint(*contents: object) -> str:
    """Stands for the data, the settings and the code: results are reused only where all three are the same."""
    return joblib.hash((contents, torch.__version__, _source_digest()), hash_name="sha1")


def owner_of(folder: Path) -> str | None:
    """The fingerprint of the study that has this folder."""
    return (folder / _MARK).read_text() if (folder / _MARK).exists() else None


class Folder:
    """Where the study with this fingerprint keeps its finished stacks, and then the ``files`` of its result."""

    def __init__(self, name: str | os.PathLike[str], identity: str, files: Sequence[str]) -> None:
        self.path, self.identity, self._files = Path(name), identity, files
        numbers = count(2)
        try:
            while taken := self._taken_by():
                if not isinstance(name, FirstFree):
                    raise InputError(f"{self.path} {taken}. Choose another --out, or move that away.")
                self.path = Path(f"{name}-{next(numbers)}")
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
        except OSError as error:
            raise InputError(f"Cannot write to the folder {self.path}: {error.strerror}.") from error
        self._stacks = self.path / ".stacks"

    @property
    def is_finished(self) -> bool:
        return all((self.path / name).exists() for name in self._files)

    def load(self, key: str) -> Sequence[dict[str, Any]]:
        """A stack that an earlier run of this study finished."""
        try:
            return torch.load(self._stacks / f"{key}.pt", weights_only=True)
        except Exception:  # absent, or torn by a power cut: either way it is trained again
            return ()

    def store(self, key: str, stack: Sequence[dict[str, Any]]) -> None:
        self.claim()
        self._stacks.mkdir(exist_ok=True)
        content = io.BytesIO()
        torch.save(stack, content)
        write_atomically(self._stacks / f"{key}.pt", content.getvalue())

    def claim(self) -> None:
        """Mark the folder as this study's. A run that fails before its first result leaves it free."""
        if taken := self._taken_by():
            raise InputError(f"{self.path} now {taken}. Choose another --out.")
        if owner_of(self.path) is None:
            write_atomically(self.path / _MARK, self.identity)

    def forget_stacks(self) -> None:
        shutil.rmtree(self._stacks, ignore_errors=True)

    def _taken_by(self) -> str | None:
        if self.path.exists() and not self.path.is_dir():
            return "is a file, not a folder"
        if (owner := owner_of(self.path)) is not None:
            same = owner == self.identity
            return None if same else "holds another study, with other data, settings or versions"
        return next((f"already holds a {name}" for name in self._files if (self.path / name).exists()), None)


@cache
def _source_digest() -> str:
    sources = sorted(Path(losswright.__file__).parent.rglob("*.py"))
    return hashlib.sha1(b"".join(path.read_bytes() for path in sources)).hexdigest()
