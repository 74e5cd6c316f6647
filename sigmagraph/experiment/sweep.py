"""A sweep: a job for each combination of values, in numbered folders under one."""

import multiprocessing
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

import torch

from sigmagraph.config.compose import find_graph, names_in
from sigmagraph.config.overrides import expand_sweep
from sigmagraph.errors import UserError
from sigmagraph.experiment.job import Job, title_of
from sigmagraph.experiment.sharing import choices_for, with_shared
from sigmagraph.experiment.signals import ending, handling
from sigmagraph.experiment.tracking.tracker import RunName
from sigmagraph.planning.choices import Choice
from sigmagraph.planning.config import GROUPS, Experiment
from sigmagraph.runs.locking import check_unused, fresh_folder, locked


@dataclass(frozen=True)
class Sweep:
    """The jobs of `--multirun`."""

    jobs: list[Job]  # each named by the values that set it apart
    label: RunName

    @classmethod
    def of(cls, graph: str | Path, overrides: Sequence[str]) -> "Sweep":
        """A job for each combination of the overrides' values."""
        groups = {name: names_in(group, find_graph(graph)) for name, group in GROUPS.items()}
        choices, jobs = list(expand_sweep(overrides, Experiment, groups)), []
        for texts in choices:
            job = Job.of(graph, texts)
            differing = [text for text in texts if not all(text in other for other in choices)]
            jobs.append(
                replace(job, label=replace(job.label, name=" ".join(differing) or job.label.name))
            )
        if len({job.experiment.out for job in jobs}) > 1:
            raise UserError("a sweep has one `out`, in which each job gets a folder")
        return cls(jobs, RunName.of(job.file.stem, title_of(job.file, overrides)))

    def planned(self) -> list[Job]:
        """The jobs as a dry run shows them."""
        made = choices_for(self.jobs, {}, race=False)
        return [with_shared(job, made) for job in self.jobs]

    def placed(self, resume: bool) -> tuple[Path, list[Job]]:
        """Make the sweep's folder, and give each job its place, choices and MLflow parent."""
        out, names = self.jobs[0].experiment.out, [job.label.name for job in self.jobs]
        if resume and not out:
            raise UserError("--resume continues the sweep in `out`; name it with out=FOLDER")
        if out and not (resume and (out / "sweep.json").is_file()):
            check_unused(out)
        with locked(out or fresh_folder(self.jobs[0].file.stem)) as folder:
            sweep: dict[str, Any] = {"name": self.label.name, "key": self.label.key, "jobs": []}
            sweep = folder.read("sweep.json") if folder.has("sweep.json") else sweep
            if any(_keys(name) != _keys(names[0]) for name in sweep["jobs"]):
                raise UserError(
                    f"{folder.path} is a sweep over other keys ({sweep['name']}). It can gain "
                    "values, but for new keys choose another `out`; `compare` takes both folders."
                )
            sweep["jobs"] = list(dict.fromkeys(sweep["jobs"] + names))  # added values come last
            saved = sweep.get("choices", {})
            made = {recipe: [Choice(*choice) for choice in saved[recipe]] for recipe in saved}
            made = sweep["choices"] = choices_for(self.jobs, made, race=True)
            folder.write("sweep.json", sweep)
        parent = {key: sweep[key] for key in ("name", "key")}
        return folder.path, [
            replace(
                with_shared(job, made),
                experiment=job.experiment.model_copy(
                    update={"out": folder.path / str(sweep["jobs"].index(job.label.name))}
                ),
                label=replace(job.label, sweep=parent),
            )
            for job in self.jobs
        ]


def _keys(name: str) -> list[str]:
    return re.findall(r"(?:^| )([^ =]+)=", name)


def in_processes(work: Callable[[Job], int], jobs: Sequence[Job], at_once: int) -> list[int]:
    """The exit code of `work` on each job. A signal to end is passed on, and awaited."""
    context, threads = multiprocessing.get_context("spawn"), torch.get_num_threads() // at_once
    processes = [context.Process(target=_work, args=(work, job, threads or 1)) for job in jobs]
    try:
        with handling(ending(), lambda number, _: sys.exit(128 + number)):
            for process in processes:
                while (
                    len(running := [process for process in processes if process.is_alive()])
                    >= at_once
                ):
                    wait([process.sentinel for process in running])
                process.start()
            for process in processes:
                process.join()
    finally:
        for process in (running := [job for job in processes if job.is_alive()]):
            process.terminate()
        for process in running:
            process.join()
    return [abs(process.exitcode or 0) for process in processes]


def _work(work: Callable[[Job], int], job: Job, threads: int) -> None:
    torch.set_num_threads(threads)
    sys.exit(work(job))
