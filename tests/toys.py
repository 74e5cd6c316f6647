"""Small edges, corpora and graph files that the tests share."""

import json
import random
from itertools import product

import torch

from sigmagraph.neural.bottlenecks import BOTTLENECKS
from sigmagraph.neural.edge import Alphabet, Dictionary, Edge
from sigmagraph.neural.transformer import Transformer
from sigmagraph.training.experiment import Experiment
from sigmagraph.training.plan import Plan

SOURCES = [[3, 4, 5, 6, 3], [4], [5, 5, 6], [], [6, 3]]
TARGETS = [[4, 3], [5, 6, 6, 3], [3], [4, 4], []]


def toy_edges(bottleneck="softmax", symbols=7, limit=6, seed=0):
    """An untrained edge and its way back, in double precision, and all their weights."""
    torch.manual_seed(seed)
    model = Transformer(width=16, heads=2, layers=2, dropout=0)
    x, z = (Alphabet(Dictionary(symbols, 12), Dictionary(1, 12), limit) for _ in range(2))
    head = BOTTLENECKS.parse(bottleneck)
    edges = [Edge(a, b, model.encoder(12), model.decoder(12), head) for a, b in [(x, z), (z, x)]]
    modules = torch.nn.ModuleList([x.dictionary, x.start, z.dictionary, z.start])
    modules.extend(module for edge in edges for module in (edge.encoder, edge.decoder))
    return *edges, list(modules.double().parameters())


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


def cipher_config(folder, pairs=60):
    """A triangle with no pairs between latin and greek."""
    rows = iter(cipher_rows(1300 + 2 * pairs))

    def corpus(name, count, *languages, **options):
        return write_corpus(folder, name, [next(rows) for _ in range(count)], languages, **options)

    corpora = {
        "exam": corpus("exam", 60, "latin", "digits", "greek", split="test"),
        "check": corpus("check", 20, "latin", "digits", split="valid"),
        "stone": corpus("stone", pairs, "latin", "digits"),
        "tablet": corpus("tablet", pairs, "digits", "greek"),
        **{name: corpus(name, 400, name) for name in ("latin", "digits", "greek")},
    }
    return {
        "languages": {"latin": {"tokenizer": "char"}, "digits": {}, "greek": {"tokenizer": "char"}},
        "corpora": corpora,
        "model": {"width": 32, "layers": 1, "heads": 2, "dropout": 0},
        "train": {"steps": 6, "validate_every": 0.5, "batch_size": 16, "learning_rate": 0.01},
    }


def write_graph(folder, config):
    path = folder / "graph.yaml"
    path.write_text(json.dumps(config, ensure_ascii=False), encoding="utf-8")
    return path


def plan_of(config, train=(), **changes):
    changed = config | changes | {"train": config.get("train", {}) | dict(train)}
    return Plan.of(Experiment.model_validate(changed))
