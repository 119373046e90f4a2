"""Training a plan's models, and keeping only what all of them finished."""

import math
import time
from dataclasses import dataclass, field, replace
from typing import Any

from losswright.errors import InputError
from losswright.estimators.fitting import Fitted
from losswright.phrases import counted
from losswright.progress import Progress
from losswright.study import robustness
from losswright.study.folder import Folder
from losswright.study.plan import Plan
from losswright.study.workers import Outcome, Runner, Task, runner


@dataclass
class Findings:
    """Each model's outcome on the first ``splits`` splits, and why any other model has none."""

    fitted: dict[str, list[Fitted]]
    splits: int
    skipped: dict[str, str]
    notes: list[str] = field(default_factory=list)
    robustness: list[dict[str, Any]] = field(default_factory=list)
    robustness_curves: list[dict[str, Any]] = field(default_factory=list)


def run(plan: Plan, folder: Folder | None, progress: Progress) -> Findings:
    """Train everything that the plan names."""
    options = plan.options
    deadline = math.inf if options.time_limit is None else time.time() + options.time_limit
    tasks = plan.tasks(deadline)
    networks, seconds = sum(task.networks for task in tasks), sum(task.seconds for task in tasks)
    more = robustness.network_count(plan) if options.robustness else 0
    progress.note(
        f"Training {counted(networks, 'network')}: {len(plan.recipes)} losses x {len(plan.splits.splits)} splits "
        f"x {len(options.learning_rates)} candidates"
        + f", then {more:,} more for robustness" * bool(more)
        + "."
    )
    with runner(plan.sample, options, seconds * (1 + more / networks), folder, progress) as run_tasks:
        findings = _collect(plan, tasks, _run_in_time(tasks, deadline, run_tasks))
        if options.robustness:
            study = robustness.Robustness(plan, findings.fitted, findings.splits)
            outcomes = run_tasks(study.tasks(deadline))
            findings.robustness, findings.robustness_curves, notes = study.summarise(outcomes)
            findings.notes += notes
    return findings


def _run_in_time(tasks: list[Task], deadline: float, run_tasks: Runner) -> list[Outcome]:
    """Stacks that outran their share of a time limit are trained anew, in full, if the others left time."""
    shared = [task for task in tasks if task.allowance < math.inf]
    outcomes = run_tasks(shared) if shared else []
    cut = [n for n, outcome in enumerate(outcomes) if isinstance(outcome, list) and outcome[0].cut_short]
    later = run_tasks(
        [*(replace(tasks[n], allowance=math.inf, deadline=deadline) for n in cut), *tasks[len(shared) :]]
    )
    for number, outcome in zip(cut, later, strict=False):
        outcomes[number] = outcome or outcomes[number]
    return outcomes + later[len(cut) :]


def _collect(plan: Plan, tasks: list[Task], outcomes: list[Outcome]) -> Findings:
    fitted: dict[str, list[Fitted]] = {task.name: [] for task in tasks}
    skipped: dict[str, str] = {}
    stopped: set[str] = set()
    for task, outcome in zip(tasks, outcomes, strict=True):
        if isinstance(outcome, str):
            skipped.setdefault(task.name, outcome)
        elif outcome is None:
            stopped.add(task.name)
        elif task.name not in stopped:
            fitted[task.name] += outcome
    if (baseline := plan.recipes[0].name) in skipped:
        raise InputError(f"The baseline {baseline} could not be trained. {skipped[baseline]}")

    count = min(len(own) for name, own in fitted.items() if name not in skipped)
    fitted = {name: own[:count] for name, own in fitted.items() if name not in skipped}
    notes = []
    if count < len(plan.splits.splits):
        notes.append(f"The time limit allowed {count} of {len(plan.splits.splits)} splits, the same for all.")
    if cut := [name for name, own in fitted.items() if any(one.cut_short for one in own)]:
        notes.append(
            f"The time limit stopped {', '.join(cut)} early, after an equal share of time for each stack."
        )
    for name, own in fitted.items():
        if diverged := sum(one.diverged for one in own):
            notes.append(
                f"{counted(diverged, 'network')} of {name} diverged; only their earlier epochs counted."
            )
    return Findings(fitted, count, skipped, notes)
