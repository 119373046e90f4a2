"""Running stacks: in this process, in worker processes, on the active joblib backend, or on Dask."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, get_active_backend

from losswright.errors import InputError, Interrupted
from losswright.estimators.fitting import Fitted, Trial
from losswright.options import CompareOptions, CorrelateOptions
from losswright.process import collect_less
from losswright.progress import Progress
from losswright.study.folder import Folder

# A worker with less to do than this would take longer to start than to finish.
_SECONDS_A_WORKER = 2
_CONNECT_SECONDS = 5


@dataclass(frozen=True)
class Task:
    """A stack of one recipe, or the same splits for a reference: the unit of parallel work and of resuming."""

    key: str
    name: str
    fit: Callable[..., list[Fitted]]  # takes the study's data, trials= and deadline=
    trials: Sequence[Trial]
    seconds: float  # a rough guess
    deadline: float = math.inf  # stopped then, as time.time(), and of no use
    allowance: float = math.inf  # stopped after so many seconds, and used as it is

    @property
    def networks(self) -> int:
        return sum(len(trial.candidates) for trial in self.trials)


# The fitted trials; or why they failed; or None if the deadline came first.
Outcome = list[Fitted] | str | None
Runner = Callable[[Sequence[Task]], list[Outcome]]


@contextmanager
def runner(
    sample: object,
    options: CompareOptions | CorrelateOptions,
    seconds: float,
    folder: Folder | None,
    progress: Progress,
) -> Iterator[Runner]:
    """A function that runs tasks, skipping those that the folder holds and storing the others as they end."""

    def run(tasks: Sequence[Task]) -> list[Outcome]:
        outcomes: list[Outcome] = [folder.load(task.key) if folder else None for task in tasks]
        progress.start(sum(task.seconds for task in tasks))
        if done := [task for task, outcome in zip(tasks, outcomes, strict=True) if outcome]:
            progress.note(f"Going on from {sum(task.networks for task in done):,} finished networks.")
            progress.advance(sum(task.seconds for task in done))
        waiting = [number for number, outcome in enumerate(outcomes) if not outcome]
        if all(min(task.deadline, task.allowance) == math.inf for task in tasks):
            # Short tasks go last, so that the workers end together. The baselines, listed first, are the quickest.
            waiting.sort(key=lambda number: (tasks[number].seconds, number), reverse=True)
        try:
            for number, outcome in parallel(joblib.delayed(_attempt)(n, tasks[n], sample) for n in waiting):
                outcomes[number] = outcome
                if folder and isinstance(outcome, list) and not outcome[0].cut_short:
                    folder.store(tasks[number].key, outcome)
                progress.advance(tasks[number].seconds)
        except TerminatedWorkerError as error:
            raise Interrupted(
                "A worker process died, perhaps for want of memory: fewer --jobs need less."
            ) from error
        finally:
            progress.finish()
        return outcomes

    with _cluster(options.cluster, sample):
        jobs = worker_count(options, seconds)
        own = {"initializer": collect_less} if isinstance(get_active_backend()[0], LokyBackend) else {}
        with joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1, **own) as parallel:
            yield run


def even_parts(trials: Sequence[Trial], most: int) -> list[tuple[int, Sequence[Trial]]]:
    """The fewest parts of at most that many trials, each with its start."""
    parts = math.ceil(len(trials) / most)
    edges = [len(trials) * part // parts for part in range(parts + 1)]
    return [(start, trials[start:stop]) for start, stop in pairwise(edges)]


def worker_count(options: CompareOptions | CorrelateOptions, seconds: float = math.inf) -> int:
    """As asked; or as the user's joblib configuration has it; or one a core, if the work repays them."""
    backend, configured = get_active_backend()
    if options.jobs or configured:
        return options.jobs or joblib.effective_n_jobs(configured)
    if not isinstance(backend, LokyBackend):
        return max(2, joblib.effective_n_jobs(-1))  # with 1, joblib would bypass the backend
    return max(1, int(min(joblib.cpu_count(), seconds / _SECONDS_A_WORKER))) if options.device == "cpu" else 1


def _attempt(number: int, task: Task, sample: object) -> tuple[int, Outcome]:
    if time.time() > task.deadline:
        return number, None
    try:
        deadline = min(task.deadline, time.time() + task.allowance)
        fitted = task.fit(sample, trials=task.trials, deadline=deadline)
    except Exception as error:  # the study reports it, and the other losses go on
        return number, str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return number, None if fitted[0].cut_short and task.deadline < math.inf else fitted


@contextmanager
def _cluster(address: str | None, sample: object) -> Iterator[None]:
    if address is None:
        yield
        return
    try:
        from distributed import CancelledError, Client, KilledWorker
    except ImportError as error:
        raise InputError('--cluster needs Dask. In the clone, run: pip install ".[cluster]"') from error
    try:
        client: Any = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with: dask scheduler") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start some with: dask worker {address}"
            ) from error
        try:
            with joblib.parallel_config("dask", client=client, scatter=[sample]):
                yield
        except (KilledWorker, CancelledError) as error:
            raise Interrupted(f"The cluster lost the study's work: {error}") from error
