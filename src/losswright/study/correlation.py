"""The study behind ``correlate``: Deep CCA beside linear CCA and chance, on held-out rows."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from losswright.engine import stack_size, step_seconds
from losswright.errors import InputError
from losswright.estimators.duplicates import related_rows
from losswright.estimators.fitting import Fitted, Trial, seeds
from losswright.estimators.partition import Dealer
from losswright.estimators.view_fitting import ViewSetup, fit_linear, fit_towers
from losswright.estimators.view_model import View, ViewModel
from losswright.metrics import component_correlations, retrieval_recall
from losswright.options import CorrelateOptions
from losswright.phrases import counted
from losswright.progress import Progress
from losswright.recipes.snippet import linear_snippet, views_snippet
from losswright.study.details import learning_curve
from losswright.study.folder import Folder
from losswright.study.results import FORMAT, Results, plain, versions
from losswright.study.splits import stratified_folds
from losswright.study.statistics import Evidence
from losswright.study.verdict import decide_views
from losswright.study.workers import Task, even_parts, runner

_TEST_ROWS_A_FOLD = 4
_CANDIDATES = 1000


@dataclass(frozen=True)
class ViewPlan:
    """One trial a fold, and a last one on all rows: each fold finds its own space, so theirs cannot be averaged."""

    options: CorrelateOptions
    views: Sequence[View]
    features: np.ndarray
    setup: ViewSetup
    trials: list[Trial]
    notes: list[str]

    @staticmethod
    def of(views: Sequence[View], features: np.ndarray, groups: Any, options: CorrelateOptions) -> "ViewPlan":
        rows, (units, note) = len(features), related_rows(features, None, groups)
        dealer, random = Dealer.unlabelled(rows, units), np.random.default_rng([options.seed, 1])
        outer = stratified_folds(dealer, options.folds, options.seed, 0) if rows else []
        if len(outer) < options.folds or min(len(test) for _, test in outer) < _TEST_ROWS_A_FOLD:
            raise InputError(
                f"Too few rows or groups: each of {options.folds} folds needs {_TEST_ROWS_A_FOLD} rows to correlate."
            )
        splits = [dealer.split(*parts, random) for parts in outer] + dealer.holdouts(
            np.arange(rows), 1, random
        )
        setup = ViewSetup.of(options, [view.encoder.width for view in views], splits)
        candidates = setup.recipe.candidates(setup.options)
        trials = [Trial(split, candidates, *seeds(options.seed, n)) for n, split in enumerate(splits)]
        return ViewPlan(options, views, features, setup, trials, [note] if note else [])

    def run(self, folder: Folder | None, progress: Progress) -> dict[str, list[Fitted]]:
        """The outcome of each trial for Deep CCA, and of each fold for linear CCA."""
        setup, batch, candidates = (
            self.setup,
            self.setup.options.batch_size or 1,
            len(self.trials[0].candidates),
        )
        each = (
            candidates * setup.options.epochs / 2 * (setup.steps * step_seconds(setup.network, batch) + 2e-3)
        )
        size = max(1, stack_size(setup.network, batch, setup.options.device) // candidates)
        tasks = [
            Task(f"deep-{start}", "deep-cca", partial(fit_towers, setup=setup), part, each * len(part))
            for start, part in even_parts(self.trials, size)
        ]
        linear = [Trial(trial.split, (), 0, 0) for trial in self.trials[:-1]]
        tasks.append(Task("linear", "linear-cca", partial(fit_linear, setup=setup), linear, each / 10))
        seconds, fitted = sum(task.seconds for task in tasks), dict[str, list[Fitted]]()
        progress.note(f"Training {counted(len(self.trials) * candidates * len(self.views), 'network')}.")
        with runner(self.features, self.options, seconds, folder, progress) as run_tasks:
            for task, outcome in zip(tasks, run_tasks(tasks), strict=True):
                if not isinstance(outcome, list):
                    raise InputError(f"{task.name} could not be trained. {outcome}")
                fitted.setdefault(task.name, []).extend(outcome)
        return fitted

    def conclude(
        self, fitted: dict[str, list[Fitted]], frames: Sequence[Any], columns: tuple[str, ...], command: str
    ) -> tuple[Results, ViewModel]:
        """The results, and the Deep CCA model of all rows."""
        *deep, final = fitted["deep-cca"]
        model = ViewModel(self.views, self.setup, final.scaler or {}, final.weights, final.state, columns)
        embedded = {
            name: [np.asarray(one.forecast) for one in own[: len(deep)]] for name, own in fitted.items()
        }
        candidates = min(_CANDIDATES, *(fold.shape[1] for fold in embedded["deep-cca"]))
        top = max(1, min(10, candidates // 3))
        random = np.random.default_rng([self.options.seed, 2])
        records = {
            name: [_scores(fold, candidates, top, random) for fold in own] for name, own in embedded.items()
        }
        chance = {"total_correlation": 0.0, "recall_at_1": 1 / candidates, "recall_at_k": top / candidates}
        records["chance"] = [chance | {"correlations": np.zeros(self.setup.components)}] * len(deep)

        most = self.setup.components
        totals = {
            name: np.array([each["total_correlation"] for each in own]) for name, own in records.items()
        }
        evidence, results = Evidence(totals, 1 / (len(deep) - 1), 1, (-most, most)), []
        for name, own in records.items():
            level, means = (
                evidence.level(name),
                {key: np.mean([each[key] for each in own], 0) for key in own[0]},
            )
            results.append({"model": name, **means, "low": level.low, "high": level.high})
        recommended, verdict = decide_views(evidence, self.setup.components)
        names = [view.name for view in self.views]
        diverged = sum(one.diverged for one in fitted["deep-cca"])
        summary = {
            "format": FORMAT,
            "kind": "correlate",
            "rows": len(self.features),
            "views": [{"name": view.name, "columns": len(view.encoder.columns)} for view in self.views],
            "components": self.setup.components,
            "recall_at": top,
            "candidates": candidates,
            "results": results,
            "recommended": recommended,
            "verdict": verdict
            + " The saved model and embeddings are Deep CCA's." * (recommended != "deep-cca"),
            "splits": {"count": len(deep), "description": f"{len(deep)}-fold cross-validation"},
            "notes": self.notes + [f"{counted(diverged, 'candidate')} diverged."] * bool(diverged),
            "snippet": self._snippet(recommended, fitted),
            "settings": asdict(self.setup.options),
            "versions": versions(),
            "command": command,
        }
        scores = [
            {"model": name, "fold": n + 1, **each} for name in fitted for n, each in enumerate(records[name])
        ]
        tables = {
            "scores": pd.DataFrame(scores).drop(columns="correlations"),
            "embeddings": model.table(dict(enumerate(frames))),
        }
        first, second = embedded["deep-cca"][0][:2, :_CANDIDATES, 0]
        scatter = {"views": names[:2], "first": first, "second": second}
        details = {"tables": list(tables), "curves": {"deep-cca": learning_curve(deep)}, "scatter": scatter}
        return Results(plain(summary), plain(details), tables), model

    def _snippet(self, recommended: str, fitted: dict[str, list[Fitted]]) -> str:
        setup, last = self.setup, fitted[recommended][-1]
        if recommended == "linear-cca":
            return linear_snippet(setup.widths, last.forecast.shape[2], last.setting["ridge"])
        return views_snippet(
            setup.widths, setup.components, setup.options, last.setting["learning_rate"], last.epoch
        )


def _scores(embedded: np.ndarray, candidates: int, top: int, random: np.random.Generator) -> dict[str, Any]:
    correlations = component_correlations(*embedded)
    among = embedded[:, random.permutation(embedded.shape[1])[:candidates]]
    recalls = {
        "recall_at_1": retrieval_recall(*among, top=1),
        "recall_at_k": retrieval_recall(*among, top=top),
    }
    return {"total_correlation": correlations.sum(), **recalls, "correlations": correlations}
