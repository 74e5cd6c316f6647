"""The run folder: JSON, text, images and safetensors that stand alone. See docs/runs.md."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import safetensors.numpy
import safetensors.torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError

from sigmagraph.config.options import UNKNOWN_PART
from sigmagraph.data.checks.overlap import Hashes, before_refit
from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.data.items import Grouping
from sigmagraph.data.loading import CorpusOptions
from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.edges.network import Network
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.edges.weights import all_weights, learned_weights, save_weights
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop
from sigmagraph.inference.calibration import Curve
from sigmagraph.inference.routing import Router
from sigmagraph.planning.choices import Choice
from sigmagraph.runs.migrate import FORMAT, FORMAT_VERSION, SavedRun

PARTIAL = ".partial"  # the file that is being written
STAGE = ".saving"  # the folder of files that are to be replaced together
HASHES = "hashes.safetensors"


class RunInfo(BaseModel):
    """`run.json`. It is written after the model, so a folder that has it can translate."""

    format_version: int = FORMAT_VERSION
    steps: int
    kept_steps: list[int]  # whose weights were kept, or averaged
    draws: dict[str, int]  # steps, by route
    grounded: list[Hop]
    trained: list[Hop]
    validation: dict[str, dict[str, float]]  # of the kept weights, by route
    supervision_ratio: float  # the share of the training rows that are parallel
    data: str  # a checksum of all the corpora's text
    multi_source: dict[str, list[str]] = {}  # for each target, the sources that it reads at once
    nearest: dict[str, list[str]] = {}  # where those are many relatives: the most like it first
    fewest_together: int = 2  # of those sources, for a line to take that path
    rows: dict[str, int] = {}  # training pairs by edge, and texts by `x-x`, if they were counted
    pairs_alone: dict[str, dict[str, float]] = {}  # each edge's validation before unpaired text
    kept_alone: list[Hop] = []  # the edges that keep the weights which they then had
    rerankers: dict[str, dict[str, float]] = {}  # by edge, each feature's weight
    votes: dict[str, list[str]] = {}  # the routes that decide together, where none was tested
    looks_up: bool = False  # whether it has its training pairs
    refitted: bool = False  # whether it ended by learning the validation rows
    calibration: dict[str, Curve] = {}  # by path; without any, they are fitted when first needed


class RunFolder:
    """Reads and writes a run's files. A damaged one gives a `UserError` that names it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.saved = SavedRun(path, self._as_saved)

    def has(self, name: str) -> bool:
        """Whether the run has this file."""
        return (self.path / name).is_file()

    def inside(self, name: str) -> Path:
        """The path of a file of the run. A link must not lead to files outside it."""
        path = self.path / name
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.path)):
            raise UserError(f"{path} is a link that leads out of the run, so it is not opened")
        if path.exists() and not path.is_file():
            raise UserError(f"{path} is not a plain file")
        return path

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """Where to write a file, so that it takes its name only once it is whole and on disk."""
        path, partial = self.inside(name), self.inside(PARTIAL)
        path.parent.mkdir(exist_ok=True)
        try:
            yield partial
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
            partial.chmod(self.path.stat().st_mode & 0o666)  # safetensors would hide it from others
            partial.replace(path)
        except SafetensorError as error:
            raise OSError(str(error)) from None
        finally:
            partial.unlink(missing_ok=True)

    @contextmanager
    def staging(self, outdated: Sequence[str] = ()) -> Iterator["RunFolder"]:
        """A folder whose files join this one, and end the `outdated`, once all are on the disk."""
        (stage := self.path / STAGE).mkdir()
        try:
            shutil.copymode(self.path, stage)
            yield RunFolder(stage)
            for name in outdated:
                (self.path / name).unlink(missing_ok=True)
            for file in sorted(stage.iterdir(), key=lambda file: file.name == "run.json"):
                file.replace(self.inside(file.name))
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def write_text(self, name: str, text: str) -> None:
        """Write a text file, whole or not at all."""
        with self.replacing(name) as path:
            path.write_text(text, encoding="utf-8")

    def write(self, name: str, value: Any, indent: int | None = 1) -> None:
        """Write a JSON file, whole or not at all."""
        self.write_text(name, json.dumps(value, ensure_ascii=False, indent=indent) + "\n")

    def write_weights(self, name: str, network: Network) -> None:
        """Write other weights for the run's network, without those that they all share."""
        with self.replacing(name) as path:
            save_weights(learned_weights(network), path)

    def with_weights(self, network: Network, name: str) -> Network:
        """A copy of the run's network with such weights."""
        with self.reading(name) as path:
            return network.copy(safetensors.torch.load_file(path))

    def read(self, name: str) -> Any:
        """The value of a JSON file, in today's format."""
        with self.reading(name):
            return self.saved.read(name)

    def describe(self, config: dict[str, Any], choices: Sequence[Choice]) -> None:
        """Write the run's settings, and the format that they have."""
        self.write("config.json", config)
        self.write("choices.json", [choice._asdict() for choice in choices])
        self.write(FORMAT, {"format_version": FORMAT_VERSION})

    def save(
        self, network: Network, evaluation_sets: dict[str, EvaluationSet], info: RunInfo
    ) -> None:
        """Write what translating needs beside `config.json`."""
        languages = {name: language.state_dict() for name, language in network.languages.items()}
        self.write("languages.json", languages)
        rows = {split: exam.rows for split, exam in evaluation_sets.items()}
        pooled = {s: bool(exam.grouping) for s, exam in evaluation_sets.items() if exam.rows}
        named = {s: exam.grouping.named for s, exam in evaluation_sets.items() if exam.grouping}
        self.write("exams.json", {**rows, "pooled": pooled, "group_by": named})
        if network.saved_configs:
            self.write("pretrained.json", network.saved_configs)
        with self.replacing("model.safetensors") as path:
            save_weights(all_weights(network), path)
        self.write("run.json", info.model_dump())

    def save_hashes(self, corpora: Sequence[Hashes]) -> None:
        """Write the hashes by which `evaluate` recognises training rows."""
        named = {f"{i}/{name}": hashes[name] for i, hashes in enumerate(corpora) for name in hashes}
        with self.replacing(HASHES) as path:
            safetensors.numpy.save_file(named, path)

    def hashes(self, validated: bool = False) -> list[Hashes]:
        """Those hashes, if the run has them. With `validated`, those from before any refit."""
        corpora: dict[str, dict[str, Any]] = {}
        with self.reading(HASHES) as path:
            for key, column in safetensors.numpy.load_file(path).items() if path.exists() else ():
                corpus, name = key.split("/")
                corpora.setdefault(corpus, {})[name] = column
        if validated and self.info().refitted:
            return before_refit(
                [*corpora.values()], self.evaluation_set("valid").rows, self.languages()
            )
        return list(corpora.values())

    def info(self) -> RunInfo:
        """What `run.json` says."""
        if not self.has("run.json"):
            raise UserError(f"{self.path} is not a finished run: {self._what_it_is()}")
        with self.reading("run.json"):
            return RunInfo.model_validate(self.read("run.json"))

    def spec(self) -> GraphSpec:
        """The languages, edges and models of `config.json`."""
        with self.reading("config.json"):
            return self.saved.spec()

    def plugins(self) -> list[str]:
        """The modules that the graph file named. They are not imported."""
        with self.reading("config.json"):
            return list(map(str, dict(self.read("config.json")).get("plugins") or []))

    def corpora(self) -> list[CorpusOptions]:
        """How the corpora were read, without the generators, which may be a plug-in's."""
        with self.reading("config.json"):
            blocks = dict(self.read("config.json")["corpora"]).values()
            return [CorpusOptions.model_validate(keys) for keys in blocks if not keys.get("source")]

    def choices(self) -> list[Choice]:
        """The settings that were chosen from the data."""
        with self.reading("choices.json") as path:
            return [Choice(**choice) for choice in self.read(path.name)] if path.exists() else []

    def router(self) -> Router:
        """The routes that the saved weights can take."""
        info = self.info()
        taught = info.grounded, info.trained, info.multi_source
        together, paired = (info.nearest, info.fewest_together), info.rows or info.draws
        return Router(
            self.spec(), *taught, info.validation, info.draws, *together, paired, info.votes
        )

    def languages(self) -> dict[str, Language]:
        """The languages, with their fitted tokenizers and vocabularies."""
        options, states = self._language_options(), self.read("languages.json")
        with self.reading("languages.json"):
            return {name: Language.restore(options[name], states[name]) for name in options}

    def network(self, trust_code: bool) -> Network:
        """The network with its saved weights."""
        spec, languages = self.spec(), self.languages()
        with self.reading("pretrained.json") as path:
            saved_configs = self.read(path.name) if path.exists() else {}
            network = Network(spec, languages, saved_configs, trust_code, may_fetch=False)
        with self.reading("model.safetensors") as path:
            safetensors.torch.load_model(network, path)
        return network

    def evaluation_set(self, split: str) -> EvaluationSet:
        """The `test` or `valid` rows."""
        with self.reading("exams.json"):
            saved = dict(self.read("exams.json"))
            rows, pooled = saved[split], dict(saved["pooled"]).get(split)
            named = list(map(str, dict(saved["group_by"]).get(split, ())))
        if not pooled:
            return EvaluationSet(rows)
        return EvaluationSet(rows, Grouping(named or None, bool(named), self._language_options()))

    def grouping(self) -> Grouping:
        """How new rows are grouped: not at all if the run's own were running tokens."""
        with self.reading("exams.json") as path:
            pooled = dict(self.read(path.name)["pooled"]) if path.exists() else {}
        stated = [corpus.group_by == [] for corpus in self.corpora()]
        apart = not any(pooled.values()) if pooled else bool(stated) and all(stated)
        return Grouping(() if apart else None, languages=self._language_options())

    def results(self) -> dict[str, Any]:
        """The scores that training ended with, and their `split`, if it had rows to score."""
        nothing: dict[str, Any] = {"split": None, "routes": {}, "round_trips": {}}
        with self.reading("results.json"):
            return nothing | self.read("results.json") if self.has("results.json") else nothing

    def seconds(self) -> float:
        """How long it trained, or else the time from its first record to its last."""
        if self.has("time.json"):
            with self.reading("time.json"):
                return float(self.read("time.json")["seconds"])
        times = [record["time"] for record in self.history()]
        return float(times[-1] - times[0]) if times else 0.0

    def history(self, skip: int = 0) -> list[dict[str, Any]]:
        """The records of `metrics.jsonl` after the first `skip`, without one that was cut short."""
        if not self.has("metrics.jsonl"):
            return []
        with self.reading("metrics.jsonl") as path:
            return list(map(json.loads, path.read_bytes().split(b"\n")[skip:-1]))

    @contextmanager
    def reading(self, name: str) -> Iterator[Path]:
        """A file's path, in a context that blames that file for what goes wrong."""
        try:
            yield self.inside(name)
        except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
            for problem in error.errors() if isinstance(error, ValidationError) else ():
                if problem["type"] == UNKNOWN_PART:
                    raise UserError(self._needs_plugin(problem["msg"])) from None
            raise UserError(f"{self.path / name} is missing or damaged: {error}") from None

    def _as_saved(self, name: str) -> Any:
        with self.reading(name) as path:
            return json.loads(path.read_bytes())

    def _language_options(self) -> dict[str, LanguageOptions]:
        with self.reading("config.json"):
            saved = dict(self.read("config.json")["languages"])
            return {name: LanguageOptions.model_validate(block) for name, block in saved.items()}

    def _needs_plugin(self, problem: str) -> str:
        names = ", ".join(Path(plugin).name for plugin in self.plugins())
        how = f"({names}) first, or if you trust it add --trust-code (in Python, trust_code=True)"
        return (
            f"{self.path} uses a part that is not built in, and opening a run imports no code: "
            f"import your plug-in {how if names else 'first'}. It has an {problem}"
        )

    def _what_it_is(self) -> str:
        if not self.path.is_dir():
            return "there is no such folder"
        if self.has("config.json"):
            return f"to finish it, train again with out={self.path} --resume"
        inside = sorted(self.path.glob("*/run.json"))
        return f"did you mean {inside[-1].parent}?" if inside else "it has no run.json"
