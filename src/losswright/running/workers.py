"""Running jobs: in this process, in worker processes, on the active joblib backend, or on Dask."""

import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

import joblib
from joblib.externals.loky.process_executor import TerminatedWorkerError
from joblib.parallel import LokyBackend, get_active_backend

from losswright.errors import Interrupted
from losswright.options import RunOptions
from losswright.process import collect_less
from losswright.progress import Progress
from losswright.running.cluster import dask_backend
from losswright.running.folder import Folder
from losswright.running.jobs import Job, Outcome

# A worker with less to do than this would take longer to start than to finish.
_SECONDS_A_WORKER = 2


@dataclass(frozen=True)
class Workers:
    """Runs jobs on the same data, skipping those that the folder holds and storing the others as they end."""

    data: object
    parallel: joblib.Parallel
    count: int
    folder: Folder | None
    progress: Progress

    @staticmethod
    @contextmanager
    def started(
        data: object, options: RunOptions, seconds: float, folder: Folder | None, progress: Progress
    ) -> Iterator["Workers"]:
        """As many as asked; or as joblib's configuration has it; or one a core, if ``seconds`` of work repay them."""
        with dask_backend(options.cluster, data):
            backend, configured = get_active_backend()
            own = {"initializer": collect_less} if isinstance(backend, LokyBackend) else {}
            if options.jobs or configured:
                count = joblib.effective_n_jobs(options.jobs or configured)
            elif own:
                count = max(1, int(min(joblib.cpu_count(), seconds / _SECONDS_A_WORKER)))
            else:
                count = max(2, joblib.effective_n_jobs(-1))  # with 1, joblib would bypass the backend
            with joblib.Parallel(count, return_as="generator_unordered", batch_size=1, **own) as parallel:
                yield Workers(data, parallel, count, folder, progress)

    def run(self, jobs: Sequence[Job]) -> list[Outcome]:
        outcomes = [Outcome(self.folder.load(job.key) if self.folder else ()) for job in jobs]
        self.progress.start(sum(job.seconds for job in jobs))
        if done := [job for job, outcome in zip(jobs, outcomes, strict=True) if outcome.results]:
            self.progress.note(f"Going on from {sum(job.networks for job in done):,} finished networks.")
            self.progress.advance(sum(job.seconds for job in done))
        waiting = [number for number, outcome in enumerate(outcomes) if not outcome.results]
        if all(min(job.deadline, job.allowance) == math.inf for job in jobs):
            # Short jobs go last, so that the workers end together. The baselines, listed first, are the quickest.
            waiting.sort(key=lambda number: (jobs[number].seconds, number), reverse=True)
        try:
            for number, outcome in self.parallel(
                joblib.delayed(_attempt)(n, jobs[n], self.data) for n in waiting
            ):
                outcomes[number] = outcome
                if self.folder and outcome.results and not outcome.cut_short:
                    self.folder.store(jobs[number].key, outcome.results)
                self.progress.advance(jobs[number].seconds)
        except TerminatedWorkerError as error:
            raise Interrupted(
                "A worker process died, perhaps for want of memory: fewer --jobs need less."
            ) from error
        finally:
            self.progress.finish()
        return outcomes

    def run_until(self, deadline: float, first: Sequence[Job], later: Sequence[Job]) -> list[Outcome]:
        """The ``first`` jobs share the time equally, and the later ones get what is left.

        A first job that outran its share is run anew, in full, if there is time.
        """
        allowance = max(0, deadline - time.time()) * min(1, self.count / len(first))
        outcomes = self.run([replace(job, allowance=allowance) for job in first])
        cut = [number for number, outcome in enumerate(outcomes) if outcome.cut_short]
        rest = self.run([replace(job, deadline=deadline) for job in [*(first[n] for n in cut), *later]])
        for number, outcome in zip(cut, rest, strict=False):
            outcomes[number] = outcome if outcome.results else outcomes[number]
        return outcomes + rest[len(cut) :]


def _attempt(number: int, job: Job, data: object) -> tuple[int, Outcome]:
    return number, job.attempt(data)
