"""A finished study as plain data, and as files."""

import io
import json
import math
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.files import write_atomically
from losswright.options import TrainingOptions
from losswright.studies.migrations import MIGRATIONS
from losswright.tables import write_csv

FORMAT = len(MIGRATIONS) + 1


@dataclass(frozen=True)
class Results:
    """The answer, the figures behind the report's plots, and tables that are saved as ``NAME.csv``."""

    summary: dict[str, Any]
    details: dict[str, Any]
    tables: dict[str, pd.DataFrame]

    def save(self, folder: Path) -> None:
        for name, table in self.tables.items():
            if name not in self.details.get("forms", ()):
                save_table(table, folder / f"{name}.csv")
            elif not (folder / f"{name}.csv").exists():  # someone may have filled it in
                save_table(table, folder / f"{name}.csv", mark="\N{BYTE ORDER MARK}")
        write_atomically(folder / "details.json", json.dumps(self.details, allow_nan=False))
        write_atomically(folder / "summary.json", json.dumps(self.summary, indent=2, allow_nan=False) + "\n")


def save_table(table: pd.DataFrame, path: Path, mark: str = "") -> None:
    """Write CSV, whole or not at all. Excel needs a byte order ``mark`` to read it as UTF-8."""
    text = io.StringIO()
    write_csv(table, text)
    write_atomically(path, mark + text.getvalue())


def read_results(folder: Path) -> Results:
    """The summary and the details that a study saved. They are all that its report needs."""
    try:
        summary, details = (
            json.loads((folder / f"{name}.json").read_bytes()) for name in ("summary", "details")
        )
        found = int(summary["format"])
        for migrate in MIGRATIONS[found - 1 :]:
            summary, details = migrate(summary, details)
    except OSError as error:
        raise InputError(f"{folder} holds no finished study: cannot read {error.filename}.") from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"The results in {folder} are damaged: {error}.") from error
    if found > FORMAT:
        raise InputError(
            f"{folder} has format {found}, newer than this release's {FORMAT}. Upgrade losswright."
        )
    return Results(summary, details, {})


def plain(value: Any) -> Any:
    """The value as JSON holds it, with None for what is not finite."""
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def provenance(options: TrainingOptions, command: str) -> dict[str, Any]:
    """The entries of a summary that it takes to repeat the study."""
    return {"format": FORMAT, "settings": options.to_dict(), "versions": _versions(), "command": command}


@cache
def _versions() -> dict[str, str]:
    """What the results depend on."""
    packages = ("losswright", "torch", "numpy", "pandas", "scikit-learn")
    return {"python": platform.python_version(), **{name: version(name) for name in packages}}
