"""Opening a run, and the way from a graph file to a new one."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sigmagraph.inference.filling import Guess
from sigmagraph.inference.hypothesis import Decoding, Hypothesis
from sigmagraph.runs.run import Run

__all__ = ["Decoding", "Guess", "Hypothesis", "Run", "dry_run", "load", "log_model", "train"]


def load(run: str | Path, device: str = "auto", *, trust_code: bool = False) -> Run:
    """Open a run folder. Only with `trust_code` are its plug-ins and functions imported."""
    return Run(run, device, trust_code=trust_code)


def train(
    graph: str | Path | Mapping[str, Any],
    overrides: Sequence[str] = (),
    *,
    progress: bool = True,
    resume: bool = False,
) -> Run:
    """Train a graph: a file, the name of a shipped one, or a dictionary with a file's keys.

    An override is written as on the command line, such as `"train.steps=1000"`.
    """
    from sigmagraph.experiment.job import Job  # translating needs neither Hydra nor MLflow

    job = Job.of(graph, overrides)
    return Run(job.train(progress, resume), job.experiment.train.device, trust_code=True)


def dry_run(graph: str | Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> dict[str, Any]:
    """Read and check everything, and describe the languages, corpora and routes."""
    from sigmagraph.experiment.job import Job
    from sigmagraph.planning.summary import summary_of

    return summary_of(Job.of(graph, overrides).plan())


def log_model(run: str | Path, *, trust_code: bool = False, with_data: bool = False) -> str:
    """Log a run to MLflow as a pyfunc model, and give the URI that `mlflow models serve` takes.

    Only `with_data` does the model hold the pairs to look up, and the language models.
    """
    from sigmagraph.experiment.tracking.export import log_model

    return log_model(Run(run, "cpu", trust_code=trust_code), trust_code, with_data)
