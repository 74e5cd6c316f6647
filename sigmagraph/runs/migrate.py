"""Bringing what an earlier release saved to today's form, in memory.

To change what a run saves, raise `FORMAT_VERSION` once in a release, and add a step below:

    @step("config.json", before=4)
    def _renamed_key(config, run):
        config["train"]["new"] = config["train"].pop("old")
        return config

A step is for one JSON file, such as `config.json` or `choices.json`, or for a `CHECKPOINT`. Where
an old run behaves otherwise than a new one, its step says so with values that name the behaviour.
Nothing outside this module asks for a version.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import tokenizers

from sigmagraph.data.io.formats import FORMATS
from sigmagraph.data.io.lines import unpacked_name
from sigmagraph.data.text.pretrained import PretrainedTokenizer
from sigmagraph.data.text.vocabulary import EOS
from sigmagraph.edges.pretrained.checkpoint import Checkpoint, SavedConfig
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import name_of

FORMAT_VERSION = 3
FORMAT = "format.json"  # has the version until there is a `run.json`
CHECKPOINT = "checkpoint"  # its state. It has its own version, as a later release may resume a run.

Json = dict[str, Any]


@dataclass(frozen=True)
class SavedRun:
    """A run's files, in whichever format they were saved."""

    path: Path
    as_saved: Callable[[str], Any]  # the value of a JSON file

    def has(self, name: str) -> bool:
        """Whether the run has this file."""
        return (self.path / name).is_file()

    @property
    def version(self) -> int:
        """The format of its JSON files, which are always written together."""
        for name in filter(self.has, ("run.json", FORMAT)):
            return int(self.as_saved(name)["format_version"])
        return 2 if self.has("choices.json") else 1

    def read(self, name: str) -> Any:
        """The value of a JSON file, in today's form."""
        value = self.as_saved(name)
        has_steps = any(step.name == name for step in STEPS)
        return self.migrated(name, value, self.version) if has_steps else value

    def spec(self) -> GraphSpec:
        """The languages, edges and models of `config.json`."""
        config = self.read("config.json")
        keys = [key for key in GraphSpec.model_fields if key in config]
        return GraphSpec.model_validate({key: config[key] for key in keys})

    def migrated(self, name: str, value: Any, version: int) -> Any:
        """What was saved in a version, in today's form."""
        if version > FORMAT_VERSION:
            raise UserError(
                f"{self.path} has format version {version}, and this sigmagraph reads up to "
                f"{FORMAT_VERSION}. Upgrade sigmagraph."
            )
        for step in STEPS:
            if step.name == name and version < step.before:
                value = step.change(value, self)
        return value


Change = Callable[[Any, SavedRun], Any]


class Step(NamedTuple):
    """A change to the value of one file, if it was saved `before` some format."""

    name: str
    before: int
    change: Change


STEPS: list[Step] = []


def step(name: str, before: int) -> Callable[[Change], Change]:
    """Add a step. Steps are taken in the order in which they stand here."""

    def add(change: Change) -> Change:
        STEPS.append(Step(name, before, change))
        return change

    return add


def outline_of(header: Mapping[str, str], tensors: dict[str, Any], key: str) -> str:
    """Take a checkpoint's JSON out of its tensors. Format 1 has it in the header."""
    return header.get(key) or str(tensors.pop(key).numpy().tobytes().decode())


@step("run.json", before=FORMAT_VERSION)
def _version(info: Json, run: SavedRun) -> Json:
    """An exported copy is written from the migrated files."""
    return info | {"format_version": FORMAT_VERSION}


# From format 1 to 2


@step(CHECKPOINT, before=2)
def _one_stage(state: Json, run: SavedRun) -> Json:
    steps = run.as_saved("config.json")["train"]["steps"]
    stages = {"planned": steps, "lengths": {"main": steps}}
    state["loop"]["trainer"] |= {"stages": stages, "ahead": [], "fingerprint": 0.0}
    best = state["loop"]["best"]
    plateau = {"score": best["kept"][0][0], "log_likelihood": 0.0} if best["kept"] else {}
    state["loop"] |= {"kept": {}, "plateau": plateau | {"length": best["since_gain"]}}
    return state | {"seconds": 0, "format_1": True}


# From format 2 to 3. A run that the second release resumed or grew still has parts of format 1.


@step("exams.json", before=3)
def _rows_apart(exams: Json, run: SavedRun) -> Json:
    """Format 1 scored each row against its own answers."""
    return {"pooled": {}, "group_by": {}} | exams


@step("run.json", before=3)
def _lone_cells(info: Json, run: SavedRun) -> Json:
    """In format 2, `fill` chose by risk even where a row of a word list had only one cell."""
    return info | {"fewest_together": 1}


@step("languages.json", before=3)
def _spelling(languages: Json, run: SavedRun) -> Json:
    """Format 1 composed all letters, read line breaks as spaces, and lowercased as Python does."""

    def migrated(state: Json) -> Json:
        formless = not state.get("form")
        spelling = {"form": state.get("form") or {}, "one_line": formless, "keeps_dot": formless}
        return {"foreign": [], "single_words": False} | state | spelling

    return {name: migrated(state) for name, state in dict(languages).items()}


@step("pretrained.json", before=3)
def _backbones(backbones: Json, run: SavedRun) -> Json:
    for owner, saved in dict(backbones).items():
        config = saved["config"]
        # T5's configuration ties the output layer, even where the published weights do not.
        apart = config["model_type"] == "mt5" or config.get("scale_decoder_outputs") is False
        saved.setdefault("untied", ["lm_head.weight"] * apart)
        if "files" in saved:
            saved["tokenizer"] = {"kind": "pretrained", "learned": saved.pop("files")}
        else:
            saved["tokenizer"] = {"kind": "huggingface", "learned": saved["tokenizer"]}
        saved |= {"habits": {}} if "cues" in saved else _prefixed(saved, owner, run.spec())
    return backbones


AS_WRITTEN = {"notation": False}


@step(CHECKPOINT, before=3)
def _conventions(state: Json, run: SavedRun) -> Json:
    """An older run goes on with the rows and routes that it had."""
    corpora = run.as_saved("config.json")["corpora"]
    conventions: Json = {"most_listed": 1_000, "corpora": dict.fromkeys(corpora, AS_WRITTEN)}
    if began_in_1 := state.pop("format_1"):
        conventions = {
            "most_listed": 20_000,
            "inherits_held_out": False,
            "corpora": {
                name: _plain_reading(corpus) | AS_WRITTEN for name, corpus in corpora.items()
            },
        }
    state["loop"]["trainer"]["needs"] = {}
    if run.has("pretrained.json"):
        backbones = run.read("pretrained.json").items()
        conventions["backbones"] = {owner: saved for owner, saved in backbones if saved["habits"]}
    elif began_in_1:
        conventions["backbones"] = _fetched_backbones(run.spec())
    return state | {"languages": _spelling(state["languages"], run), "conventions": conventions}


def _plain_reading(corpus: Json) -> Json:
    """Format 1 knew no items, parts, merged cells, ranges or lexicons."""
    options: Json = {"group_by": [], "parts": False, "merged": False, "range_marker": None}
    suffix = unpacked_name(Path(corpus["table"] or "-")).suffix.lower()
    if not corpus["format"] and suffix in FORMATS["lexicon"].suffixes:
        options["format"] = "tsv"
    return options


def _owners(spec: GraphSpec) -> dict[tuple[str, str], str]:
    """In format 1 each edge had a pretrained model of its own, unless all shared the graph's."""
    owners = {}
    for hop, model in spec.pretrained.items():
        head = spec.graph().edges[hop]["options"].bottleneck or spec.bottleneck
        shared = spec.sharing == "all" and (model, head) == (spec.model, spec.bottleneck)
        owners[hop] = "*" if shared else name_of(hop)
    return owners


def _prefixed(saved: SavedConfig, owner: str, spec: GraphSpec) -> SavedConfig:
    """The cues and habits of format 1, where an edge was told only its prefix."""
    learned, end = saved["tokenizer"]["learned"], saved["special"][EOS]
    if saved["tokenizer"]["kind"] == "pretrained":
        backend = PretrainedTokenizer(name=owner, learned=learned).backend.backend_tokenizer
    else:
        backend = tokenizers.Tokenizer.from_str(learned)
    cues = {}
    for hop in (hop for hop, name in _owners(spec).items() if name == owner):
        prefix = backend.encode(spec.pretrained[hop].prefix.strip()).ids
        cues[name_of(hop)] = [n for n in prefix if n != end], [end], [saved["start"]]
    habits = "copies_embeddings", "keeps_limit", "renormalises", "scales_twice"
    return {"cues": cues, "added": [], "habits": dict.fromkeys(habits, True)}


def _fetched_backbones(spec: GraphSpec) -> dict[str, SavedConfig]:
    """For a run that was killed before it saved its `pretrained.json`."""
    names = {owner: spec.pretrained[hop].name for hop, owner in _owners(spec).items()}
    fetched = {name: Checkpoint.fetch(name).saved for name in set(names.values())}
    return {o: fetched[name] | _prefixed(fetched[name], o, spec) for o, name in names.items()}
