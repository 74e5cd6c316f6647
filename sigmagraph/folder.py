"""The run folder: JSON and safetensors that stand alone. docs/runs.md has the format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

import safetensors.torch
from pydantic import BaseModel
from safetensors import SafetensorError

from sigmagraph.data.corpus import Exam
from sigmagraph.data.language import Language
from sigmagraph.errors import UserError
from sigmagraph.graph.network import Network
from sigmagraph.graph.paths import Hop
from sigmagraph.graph.spec import GraphSpec

FORMAT_VERSION = 1


class Outcome(BaseModel):
    """`run.json`. It is written last, so a folder that has it has the rest."""

    format_version: int = FORMAT_VERSION
    steps: int
    kept_steps: list[int]  # whose weights were kept, or averaged
    draws: dict[str, int]  # steps, by route
    grounded: list[Hop]
    trained: list[Hop]
    validation: dict[str, dict[str, float]]  # of the kept weights, by route


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def create(cls, out: Path | None, graph: str) -> "RunFolder":
        """A new or empty folder: `out`, or else `runs/<graph>/<time>`."""
        try:
            if out is None:
                return cls(_fresh(Path("runs", graph, f"{datetime.now():%Y-%m-%d_%H-%M-%S}")))
            check_unused(out)
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"out: {error.filename} cannot be made: {error.strerror}") from None
        return cls(out)

    def write(self, name: str, value: Any) -> None:
        text = json.dumps(value, ensure_ascii=False, indent=1)
        (self.path / name).write_text(text + "\n", encoding="utf-8")

    def save(self, network: Network, exams: dict[str, Exam], outcome: Outcome) -> None:
        """Everything but `config.json`, which is written before training."""
        languages = {name: language.state_dict() for name, language in network.languages.items()}
        self.write("languages.json", languages)
        self.write("exams.json", {split: exam.rows for split, exam in exams.items()})
        if network.blueprints:
            self.write("pretrained.json", network.blueprints)
        safetensors.torch.save_model(network, str(self.path / "model.safetensors"))
        self.write("run.json", outcome.model_dump())

    def outcome(self) -> Outcome:
        if not (self.path / "run.json").is_file():
            raise UserError(f"{self.path} is not a finished run: {self._what_it_is()}")
        with self._reading("run.json") as path:
            saved = json.loads(path.read_bytes())
            if saved["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format version {saved['format_version']}, and this "
                    f"sigmagraph reads up to {FORMAT_VERSION}. Upgrade sigmagraph."
                )
            return Outcome.model_validate(saved)

    def network(self, trust_code: bool) -> Network:
        with self._reading("config.json") as path:
            config = json.loads(path.read_bytes())
            spec = GraphSpec.model_validate(
                {k: config[k] for k in GraphSpec.model_fields if k in config}
            )
        with self._reading("languages.json") as path:
            states = json.loads(path.read_bytes())
            languages = {n: Language.restore(each, states[n]) for n, each in spec.languages.items()}
        with self._reading("pretrained.json") as path:
            blueprints = json.loads(path.read_bytes()) if path.exists() else {}
            network = Network(spec, languages, blueprints, trust_code)
        with self._reading("model.safetensors") as path:
            safetensors.torch.load_model(network, path)
        return network

    def exam(self, split: str) -> Exam:
        with self._reading("exams.json") as path:
            return Exam(json.loads(path.read_bytes())[split])

    def results(self) -> dict[str, dict[str, Any]]:
        """The scores that training ended with, by route, if it had rows to score."""
        with self._reading("results.json") as path:
            return json.loads(path.read_bytes())["routes"] if path.exists() else {}

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            raise UserError(f"{self.path / name} is missing or damaged: {error}") from None

    def _what_it_is(self) -> str:
        if not self.path.is_dir():
            return "there is no such folder"
        inside = sorted(self.path.glob("*/run.json"))
        return f"did you mean {inside[-1].parent}?" if inside else "it has no run.json"


def check_unused(out: Path) -> None:
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        raise UserError(f"out: {out} is already in use. Choose another folder, or remove it.")


def _fresh(path: Path) -> Path:
    """Make the folder, under a numbered name if another run began in the same second."""
    path.parent.mkdir(parents=True, exist_ok=True)
    for number in count(2):
        try:
            path.mkdir()
            break
        except FileExistsError:
            path = path.with_name(f"{path.name.partition('.')[0]}.{number}")
    return path
