"""A finished study."""

import html
import os
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import pandas as pd

from losswright.estimators.loading import estimator_of, load_model
from losswright.files import write_atomically
from losswright.progress import Progress
from losswright.report.page import render_page
from losswright.running.folder import Folder, owner_of
from losswright.saved.model import Model
from losswright.saved.model_file import MODEL_FILE
from losswright.studies.results import Results, read_results

REPORT_FILE = "report.html"


def study_files(*tables: str, has_model: bool = True) -> list[str]:
    """What a study with these tables writes."""
    model = [MODEL_FILE] * has_model
    return ["summary.json", "details.json", REPORT_FILE, *model, *(f"{name}.csv" for name in tables)]


class Study:
    """What ``compare``, ``audit`` or ``correlate`` found. In a notebook it shows its report.

    Attributes:
        summary: the answer, as ``--json`` prints it.
        details: the figures behind the report's plots.
        tables: every table that is saved as CSV, by name.
        folder: where it was last saved, if anywhere.
    """

    def __init__(self, results: Results, model: Model | None, folder: Path | None = None) -> None:
        self.summary, self.details, self.tables = results.summary, results.details, results.tables
        self._model, self.folder = model, folder
        self._identity = (folder and owner_of(folder)) or uuid4().hex

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Study":
        """A study that was saved. Text that a spreadsheet could run keeps the apostrophe that guards it."""
        folder = Path(folder)
        results = read_results(folder)
        # Labels such as 01 and NA are text, which pandas would read as numbers and gaps.
        labels = results.details.get("confusion", {}).get("labels", ())
        codes = ["label", "prediction"] * any(re.match(r"0\d", label) for label in labels)
        texts = dict.fromkeys(results.details.get("text_columns", codes), str)
        for name in results.details["tables"]:
            results.tables[name] = pd.read_csv(
                folder / f"{name}.csv", keep_default_na=False, na_values=[""], dtype=texts
            )
        # The file of a form is the user's, who may have filled it in.
        for name, form in results.details.get("forms", {}).items():
            results.tables[name] = pd.DataFrame(**form)
        return Study(results, None, folder)

    @staticmethod
    def begin(notes: Sequence[str], folder: Folder | None, progress: Progress) -> "Study | None":
        """Tell the plan's notes. The study, if the folder holds it already."""
        for note in notes:
            progress.note(note)
        if not (folder and folder.is_finished):
            return None
        progress.note(f"{folder.path} already holds this very study, so nothing is trained.")
        return Study.load(folder.path)

    @staticmethod
    def finish(
        results: Results, model: Model | None, told: Sequence[str], folder: Folder | None, progress: Progress
    ) -> "Study":
        """Tell the notes that training added, and save the study."""
        study = Study(results, model)
        for note in study.summary["notes"][len(told) :]:
            progress.note(note)
        if folder:
            study._write_to(folder)
        return study

    @property
    def scores(self) -> pd.DataFrame:
        """One row for each model and split."""
        return self.tables["scores"]

    @property
    def predictions(self) -> pd.DataFrame:
        """The saved loss's prediction of each row, by the network that did not train on it."""
        return self.tables["predictions"]

    @cached_property
    def model(self) -> Any:
        """The fitted estimator. None for an audit without features."""
        if not self._has_model:
            return None
        return estimator_of(self._model) if self._model else load_model(self.folder or "")

    @property
    def _has_model(self) -> bool:
        return self.summary.get("has_model", True)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the results, the report and the model. A folder that holds another study is refused."""
        place = Folder(folder, self._identity, study_files(*self.tables, has_model=self._has_model))
        if not place.is_finished:
            self._write_to(place)
        self.folder = place.path

    def _write_to(self, folder: Folder) -> None:
        folder.claim()
        if self._has_model:
            (self._model or self.model).save(folder.path / MODEL_FILE)
        Results(self.summary, self.details, self.tables).save(folder.path)
        write_atomically(folder.path / REPORT_FILE, render_page(self.summary, self.details))
        folder.forget_stacks()
        self.folder, self._identity = folder.path, folder.identity

    def __repr__(self) -> str:
        return f"<Study: {self.summary['verdict']}>"

    def _repr_html_(self) -> str:
        # A frame keeps the report's styles and the notebook's apart.
        page = html.escape(render_page(self.summary, self.details))
        return f'<iframe srcdoc="{page}" sandbox title="Report" style="width:100%;height:48rem;border:0"></iframe>'
