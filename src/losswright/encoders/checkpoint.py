"""Which pretrained model is meant, down to its revision."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path, PureWindowsPath
from typing import Any

from losswright.encoders.cache import file_hash
from losswright.errors import InputError
from losswright.reading.folders import is_folder

# A configuration may name an attention kernel on the hub, which would be fetched and run.
LOADING: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None, "dtype": "float32"}
_LIBRARIES = ("huggingface_hub", "transformers", "sentence_transformers")


@dataclass(frozen=True)
class Checkpoint:
    """A name on the Hugging Face hub with its commit, or a folder's absolute path with a hash of its files."""

    name: str
    revision: str

    @classmethod
    def find(cls, name: str | os.PathLike[str]) -> "Checkpoint":
        """The model that a folder holds now, or the hub's latest. Offline, the latest that was downloaded."""
        _require_libraries(os.fspath(name))
        if is_folder(name):
            folder = Path(name).expanduser()
            if not (folder / "config.json").is_file():
                raise InputError(f"The folder {folder} is not an encoder: it has no config.json.")
            return cls(str(folder.resolve()), _folder_hash(folder))
        from huggingface_hub import hf_hub_download

        try:
            return cls(os.fspath(name), Path(hf_hub_download(os.fspath(name), "config.json")).parent.name)
        except (OSError, ValueError) as error:
            raise InputError(
                f"Cannot find the encoder {os.fspath(name)!r}: it is not a folder, and the Hugging Face hub "
                f"did not give it ({_first_line(error)}). Check the name and the connection."
            ) from error

    def __str__(self) -> str:
        return f"{self.name} (revision {self.revision.removeprefix('sha256:')[:7]})"

    @property
    def is_folder(self) -> bool:
        return self.revision.startswith("sha256:")

    def located(self) -> "Checkpoint":
        """This very model. A folder that has moved is also looked for, by its name, in the working directory."""
        if not self.is_folder:
            if Path(self.name).is_dir():
                raise InputError(
                    f"The folder {self.name} would be loaded in place of the encoder {self}. Rename it."
                )
            return self
        beside = Path(PureWindowsPath(self.name).name).absolute()  # which parts a path at either slash
        folders = [folder for folder in (Path(self.name), beside) if (folder / "config.json").is_file()]
        for folder in folders:
            if _folder_hash(folder) == self.revision:
                return Checkpoint(str(folder), self.revision)
        if folders:
            raise InputError(
                f"The encoder in {folders[0]} is not the one that the model was trained with: its files have "
                "changed. Put the old ones back, or train again."
            )
        raise InputError(
            f"The model's encoder was in {self.name}, and that folder is gone. Put it back, or copy it to {beside}."
        )

    @contextmanager
    def loading(self, inputs: str) -> Iterator[str | None]:
        """Gives the revision to ask a library for, keeps the library quiet, and turns its failures into one error."""
        _require_libraries(self.name)
        from transformers.utils import logging

        verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        try:
            yield None if self.is_folder else self.revision
        except Exception as error:  # the libraries fail in many ways on a model of another kind
            cause = _first_line(error)
            if "trust_remote_code" in str(error):
                cause = "It needs code of its own, which is never run"
            elif isinstance(error, OSError) and not self.is_folder:
                cause += ". If it has not been downloaded yet, check the connection"
            raise InputError(f"Cannot load {self} as an encoder of {inputs}. {cause}.") from error
        finally:
            logging.set_verbosity(verbosity)
            if had_bars:
                logging.enable_progress_bar()


def _require_libraries(name: str) -> None:
    if not all(map(find_spec, _LIBRARIES)):
        raise InputError(
            f"The pretrained encoder {name} needs the extra 'encoders'. "
            'In your copy of losswright, run: pip install ".[encoders]"'
        )


def _folder_hash(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*")):
        inside = path.relative_to(folder)
        if path.is_file() and path.suffix != ".md" and not any(part.startswith(".") for part in inside.parts):
            digest.update(os.fsencode(inside.as_posix()) + file_hash(path))
    return f"sha256:{digest.hexdigest()}"


def _first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(". ")
