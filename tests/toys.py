"""Small edges, corpora and graph files that the tests share."""

import json
import random
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from sigmagraph.data.text.language import Language
from sigmagraph.data.text.tokenizers import Characters
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.edges.network import Network
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.estimators.base import ESTIMATORS
from sigmagraph.inference.hypothesis import Decoding
from sigmagraph.inference.system import System
from sigmagraph.inference.translator import Translator
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.plan import Plan
from sigmagraph.training.step.trainer import Trainer

SOURCES = [[3, 4, 5, 6, 3], [4], [5, 5, 6], [], [6, 3]]
TARGETS = [[4, 3], [5, 6, 6, 3], [3], [4, 4], []]
SPECIAL_ESTIMATORS = "attention", "em", "exact", "sparsemap"
GENERAL_ESTIMATORS = [kind for kind in ESTIMATORS.kinds() if kind not in SPECIAL_ESTIMATORS]


def toy_network(names="xz", letters="abcd", limit=6, seed=0, model=(), **spec):
    """Untrained, in double precision and without dropout, with one model for each edge."""
    torch.manual_seed(seed)
    own = {"max_length": limit, "vocabulary": "both" if spec.get("copy_head") else None}
    heads = {} if dict(model).get("kind") == "monotonic" else {"heads": 2}
    spec = GraphSpec(
        model={"width": 12, "dropout": 0, **heads, **dict(model)},
        **{"sharing": "edge", "languages": dict.fromkeys(names, own)} | spec,
    )
    languages = {
        name: Language(options, Characters(), Vocabulary(letters), limit)
        for name, options in spec.languages.items()
    }
    return Network(spec, languages).double()


def toy_edges(bottleneck="softmax", **options):
    """An edge, its way back, and all their weights."""
    network = toy_network(bottleneck=bottleneck, **options)
    return *network.along(tuple("xzx")), list(network.parameters())


def varied_edges(bottleneck="softmax", **options):
    """Edges whose rows end at different places, so that the masks matter."""
    for seed in range(300):
        there, back, weights = toy_edges(bottleneck, seed=seed, **options)
        if len(set(map(len, there.generate(Symbols.of(SOURCES)).rows()))) >= 3:
            return there, back, weights
    raise AssertionError("no seed gives varied lengths")


def everything(symbols, limit):
    return [list(each) for length in range(limit + 1) for each in product(symbols, repeat=length)]


def cipher_rows(count, seed=0):
    """Distinct words in three scripts, letter for letter: `cab`, `3 1 2`, `γαβ`."""
    words = ["".join(w) for length in (3, 4, 5) for w in product("abcdef", repeat=length)]
    digits, greek = str.maketrans("abcdef", "123456"), str.maketrans("abcdef", "αβγδεζ")
    return [
        {"latin": word, "digits": " ".join(word.translate(digits)), "greek": word.translate(greek)}
        for word in random.Random(seed).sample(words, count)
    ]


def write_corpus(folder, name, rows, languages, **options):
    """Write line-aligned files, and return their block of a graph file."""
    files = {language: folder / f"{name}.{language}" for language in languages}
    for language, path in files.items():
        path.write_text("".join(row[language] + "\n" for row in rows), encoding="utf-8")
    return {"files": {language: str(path) for language, path in files.items()}, **options}


def cipher_config(folder, pairs=60, exam=60):
    """A triangle with no pairs between latin and greek."""
    rows = iter(cipher_rows(1300 + 2 * pairs))
    tested = [next(rows) for _ in range(60)]

    def corpus(name, count, *languages, **options):
        return write_corpus(folder, name, [next(rows) for _ in range(count)], languages, **options)

    corpora = {
        "exam": write_corpus(folder, "exam", tested[:exam], tested[0], split="test"),
        "check": corpus("check", 20, "latin", "digits", split="valid"),
        "stone": corpus("stone", pairs, "latin", "digits"),
        "tablet": corpus("tablet", pairs, "digits", "greek"),
        **{name: corpus(name, 400, name) for name in ("latin", "digits", "greek")},
    }
    return {
        "languages": {"latin": {"tokenizer": "char"}, "digits": {}, "greek": {"tokenizer": "char"}},
        "corpora": corpora,
        "sharing": "language",
        "model": {"width": 32, "layers": 1, "heads": 2, "dropout": 0},
        "train": {
            "steps": 6,
            "validate_every": 0.5,
            "batch_size": 16,
            "learning_rate": 0.01,
            "buckets": 1,
            "optimizer": "adamw",
            "lookahead": 0,
            "plateau": None,
            "keep": "best",
        },
    }


def write_graph(folder, config):
    path = folder / "graph.yaml"
    path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return path


def assert_agreement(run, rows, sources, target):
    """`fill` writes what `translate` does, as sure of it, and `evaluate` scores those texts."""
    lines = rows if sources[1:] else [row[sources[0]] for row in rows]
    best = [beam[0] for beam in run.search(lines, sources, target)]
    guesses = run.fill([{name: row[name] for name in sources} | {target: ""} for row in rows])
    guesses = [guess for guess in guesses if guess.language == target]
    texts = [guess.text for guess in guesses]
    assert (
        texts == [hypothesis.text for hypothesis in best] == run.translate(lines, sources, target)
    )
    assert [g.probability for g in guesses] == pytest.approx([h.probability for h in best])
    name = "-".join(run.route(sources, target))
    written = [row | {target: text} for row, text in zip(rows, texts, strict=True)]
    assert run.evaluate(written, routes=[name])["routes"][name]["sentence_accuracy"] == 1


def translator_of(network, **decoding):
    return Translator(System(network), Decoding(**decoding))


def plan_of(config, train=(), **changes):
    changed = config | changes | {"train": config.get("train", {}) | dict(train)}
    return Plan.of(Experiment.model_validate(changed))


def at_step(patch, step, act):
    real = Trainer.step
    patch.setattr(Trainer, "step", lambda t: (t.steps_done == step and act(t), real(t))[1])


def weights_of(path):
    """Of a run's folder, or of one file."""
    return load_file(path if Path(path).is_file() else Path(path, "model.safetensors"))


CHANGES = {  # each daughter merges two sounds, so no one of them can tell every other's word
    "North": {"p": "f", "e": "i"},
    "East": {"t": "s", "o": "u"},
    "South": {"k": "tʃ", "e": "a"},
    "West": {"p": "b", "o": "a"},
}


def cognate_rows(count, seed=0):
    """Distinct words of four related languages, in spaced phones: `t e k o` is `t i k o`."""
    syllables = [[c, v] for c in "ptkmns" for v in "aeiou"]
    words = [[*a, *b] for a, b in product(syllables, repeat=2)]
    return [
        {
            name: " ".join(change.get(sound, sound) for sound in word)
            for name, change in CHANGES.items()
        }
        for word in random.Random(seed).sample(words, count)
    ]


def write_table(path, rows):
    lines = [rows[0], *(row.values() for row in rows)]
    Path(path).write_text("".join("\t".join(line) + "\n" for line in lines), encoding="utf-8")
    return path


@contextmanager
def disk_with_room(size):
    """No file can grow beyond so many bytes."""
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
