"""The figures of docs/hidden-structure.md: ciphers, classes of words, programs and trees.

DATA holds the files that the page lists. What is finished in OUT is kept.
"""

import argparse
import json
import random
import re
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from fnmatch import fnmatch
from functools import partial
from itertools import accumulate, repeat
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
import yaml

import sigmagraph
from benchmarks.measuring import corpus_of, minutes_of
from benchmarks.tasks import Part
from languages.listops import ListOps
from sigmagraph.config.compose import find_graph
from sigmagraph.data.io.lines import read_lines

Figures = dict[str, float]
Trial = Callable[[Path, Path], Figures]  # from DATA and a folder of its own
LETTERS = 4000
TREE_SCORES = "bracket_f1", "left_branching_f1", "right_branching_f1", "balanced_f1"


def trained(
    graph: dict[str, Any], parts: Sequence[Part], folder: Path, *overrides: str
) -> tuple[sigmagraph.Run, Figures]:
    """A run of the `train` command, with these parts as its corpora if there are any."""
    corpora = {f"part{n}": corpus_of(part, folder, f"part{n}") for n, part in enumerate(parts)}
    (file := folder / "graph.yaml").write_text(
        json.dumps(graph | {"corpora": corpora or graph["corpora"]})
    )
    minutes = minutes_of("train", file, f"out={folder / 'run'}", *overrides)
    return sigmagraph.load(folder / "run", trust_code=True), {"minutes": minutes}


def shipped(name: str) -> dict[str, Any]:
    return dict(yaml.safe_load(find_graph(name).read_text("utf-8")))


def columns(path: Path) -> list[list[str]]:
    return list(map(list, zip(*(line.split("\t") for line in read_lines(path)), strict=True)))


def letters_only(lines: Iterable[str]) -> list[str]:
    spelled = (" ".join(re.findall(r"[^\W\d_]+", line.lower())) for line in lines)
    return list(filter(None, spelled))


def cipher(secret: str, other: str, raw: bool, data: Path, folder: Path) -> Figures:
    """The first 4,000 letters of one file, with a sign for each character, from another file."""

    def text(name: str) -> list[str]:
        lines = [line.split("\t")[0].strip() for line in read_lines(data / name)][:2000]
        return lines if raw else letters_only(lines)

    counts = accumulate(sum(map(str.isalpha, line)) for line in text(secret))
    plain = text(secret)[: 1 + sum(count < LETTERS for count in counts)]
    signs = sorted(set("".join(plain)))
    key = dict(zip(signs, random.Random(0).sample(range(0x4E00, 0x4F00), len(signs)), strict=True))
    lines = [line.translate(str.maketrans(key)) for line in plain]
    parts = [Part("train", {"cipher": lines}), Part("train", {"text": text(other)})]
    run, figures = trained(shipped("cipher"), parts, folder)
    read = zip("".join(run.translate(lines, "cipher", "text")), "".join(plain), strict=True)
    return figures | {"letters": fmean(ours == right for ours, right in read if right.isalpha())}


def _tagged(data: Path) -> tuple[list[str], list[str], list[str]]:
    """The words of both files, and the words and the tags of the test file."""
    dev, test = (columns(data / "tags" / f"ewt_{name}.tsv.gz") for name in ("dev", "test"))
    return dev[0] + test[0], test[0], test[1]


def many_to_one(classes: Iterable[object], tags: Sequence[str]) -> float:
    met = Counter(zip(classes, right := " ".join(tags).split(), strict=True))
    best = {symbol: count for (symbol, _), count in reversed(met.most_common())}
    return sum(best.values()) / len(right)


def classes(estimator: str, data: Path, folder: Path) -> Figures:
    """Classes of words, from the words alone."""
    text, words, tags = _tagged(data)
    parts = [Part("train", {"text": text})]
    run, figures = trained(shipped("word_classes"), parts, folder, f"estimator={estimator}")
    predicted = " ".join(run.translate(words, "text", "tags")).split()
    single = many_to_one(repeat(0, len(predicted)), tags)
    return figures | {"many_to_one": many_to_one(predicted, tags), "commonest_tag": single}


def hmmlearn(data: Path, folder: Path) -> Figures:
    """The peer, with the same vocabulary, restarts and steps."""
    from hmmlearn.hmm import CategoricalHMM

    text, words, tags = _tagged(data)
    counts = Counter(" ".join(text).split())
    ids = {word: n for n, word in enumerate((w for w in counts if counts[w] > 1), 1)}

    def encoded(lines: Sequence[str]) -> tuple[np.ndarray, list[int]]:
        flat = [[ids.get(word, 0)] for word in " ".join(lines).split()]
        return np.array(flat), [len(line.split()) for line in lines]

    rows, options = encoded(text), {"n_iter": 50, "tol": -1, "implementation": "scaling"}
    models = [CategoricalHMM(17, random_state=seed, **options).fit(*rows) for seed in range(8)]
    best = max(models, key=lambda model: model.score(*rows)).set_params(init_params="", n_iter=100)
    return {"many_to_one": many_to_one(best.fit(*rows).predict(*encoded(words)), tags)}


def own_test(graph: str, overrides: str, data: Path, folder: Path) -> Figures:
    """A shipped graph, on its own test rows."""
    run, figures = trained(shipped(graph), [], folder, *overrides.split())
    routes = json.loads((run.path / "results.json").read_text())["routes"]
    if "text-tree" in routes:
        return figures | {name: routes["text-tree"][name] for name in TREE_SCORES}
    answers = (name for name in routes if name.startswith("question") and name.endswith("answer"))
    return figures | {name: routes[name]["sentence_accuracy"] for name in answers}


def treebank(overrides: str, data: Path, folder: Path) -> Figures:
    """A grammar from the words of the tagged files, lowercased and without punctuation."""
    lines = (
        " ".join(w for w in line.split() if any(map(str.isalnum, w))) for line in _tagged(data)[0]
    )
    parts = [Part("train", {"text": [line.lower() for line in lines if line]})]
    run, figures = trained(shipped("grammar"), parts, folder, *overrides.split())
    trees = list(read_lines(data / "trees" / "cgel_ewt.txt"))
    scores = run.evaluate(
        [{"text": _leaves(tree), "tree": tree} for tree in trees], routes=["text-tree"]
    )
    return figures | {name: scores["routes"]["text-tree"][name] for name in TREE_SCORES}


def _leaves(tree: str) -> str:
    return " ".join(word for word in tree.split() if word not in "()")


def listops(graph: dict[str, Any], overrides: str, data: Path, folder: Path) -> Figures:
    """Generated rows train and validate, and none of them is one of the public test rows."""
    values, trees = columns(data / "listops" / "test_d20s.tsv.gz")
    test = [
        {"expression": _leaves(tree), "tree": tree, "value": value}
        for value, tree in zip(values, trees, strict=True)
        if len(_leaves(tree).split()) <= 40
    ]
    public = {row["expression"] for row in test}
    rows = [row for row in ListOps().rows(None) if row["expression"] not in public]
    given = ["expression", "value", *["tree"] * (graph.get("routes") == "tree-value")]
    parts = [
        Part(split, {name: [str(row[name]) for row in examples] for name in given})
        for split, examples in (("valid", rows[-500:]), ("train", rows[:-500]))
    ]
    run, figures = trained(graph, parts, folder, *overrides.split())
    if "tree" not in run.languages:
        routes = ["expression-value"]
    else:
        routes = ["tree-value"] if "tree" in given else ["expression-tree-value", "expression-tree"]
    answers, *parsed = run.evaluate(test, routes=routes)["routes"].values()
    figures |= {name: scores[name] for scores in parsed for name in TREE_SCORES}
    return figures | {"accuracy": answers["sentence_accuracy"], "rows": answers["rows"]}


def _latent(parser: str, estimator: object, steps: int, more: str = "") -> Trial:
    graph = shipped("listops")
    if estimator in ("reinforce", "ppo"):
        estimator = graph["estimator"] | {"kind": estimator}
    graph |= {"model": parser, "estimator": estimator}
    return partial(listops, graph, f"train.steps={steps} {more}")


EWT, CAPTIONS = "tags/ewt_{}.tsv.gz".format, "multi30k/{}.gz".format
SOFT = {"then_hard": "", "alone": "estimator.until=1", "never": "estimator.until=0"}
TABLES = {
    "coupled": "",
    "executor": "routes=question-answer",
    "reinforce": "routes=question-program-answer",
}
PLAIN = {"languages": {"expression": {}, "value": {}}, "edges": ["expression -> value"]}
TRIALS: dict[str, Trial] = {
    "listops_pyramid_reinforce": partial(listops, shipped("listops"), ""),
    "listops_transformer": partial(listops, PLAIN, ""),
    "listops_true_trees": partial(
        listops,
        shipped("listops") | {"routes": "tree-value"},
        "train.longest.start=39 train.longest.end=79",  # a tree has a token for each gap too
    ),
    "listops_pyramid_ppo": _latent("pyramid", "ppo", 3500),
    "listops_shift_reduce_reinforce": _latent("shift_reduce", "reinforce", 3500),
    "listops_pyramid_gumbel": _latent("pyramid", "straight_through", 1500, "bottleneck=gumbel"),
    "listops_chart_sparsemap": _latent("chart", "sparsemap", 1500),
    "listops_chart_relaxed": _latent("chart", "relaxed", 1000, "train.longest=16"),
    "listops_distances_reinforce": _latent("distances", "reinforce", 2000),
    "listops_imitation": partial(listops, shipped("listops_imitation"), ""),
    "cipher_english": partial(cipher, EWT("test"), EWT("dev"), False),
    "cipher_english_from_captions": partial(cipher, EWT("test"), CAPTIONS("train.en"), False),
    "cipher_german": partial(cipher, CAPTIONS("val.de"), CAPTIONS("train.de"), False),
    "cipher_french": partial(cipher, CAPTIONS("val.fr"), CAPTIONS("train.fr"), False),
    "cipher_english_raw": partial(cipher, EWT("test"), EWT("dev"), True),
    "cipher_german_raw": partial(cipher, CAPTIONS("val.de"), CAPTIONS("train.de"), True),
    "classes_em": partial(classes, "em"),
    "classes_gradient": partial(classes, "exact"),
    "classes_hmmlearn": hmmlearn,
    **{f"programs_{n}": partial(own_test, "weak_parsing", f"train.seed={n}") for n in range(3)},
    **{
        f"soft_{name}_{n}": partial(own_test, "soft_programs", f"train.seed={n} {change}")
        for name, change in SOFT.items()
        for n in range(3)
    },
    **{f"grammar_{n}": partial(own_test, "grammar", f"train.seed={n}") for n in range(3)},
    **{
        f"tables_{name}_{n}": partial(own_test, "table_queries", f"train.seed={n} {change}")
        for name, change in TABLES.items()
        for n in range(3)
    },
    "grammar_autoencoder": partial(own_test, "grammar", "model=autoencoder"),
    **{f"treebank_classes_{n}": partial(treebank, f"train.seed={n}") for n in range(3)},
    "treebank_untrained": partial(treebank, "train.steps=1"),
    "treebank_autoencoder": partial(treebank, "model=autoencoder"),
    "treebank_plain": partial(treebank, "preset=pcfg"),
    "treebank_compound": partial(treebank, "model.compound=32"),
}


def measure(name: str, data: Path, out: Path) -> str:
    """A trial's figures as JSON."""
    if not (file := out / f"{name}.json").exists():
        torch.set_num_threads(1)
        shutil.rmtree(out / name, ignore_errors=True)
        (out / name).mkdir(parents=True)
        figures = TRIALS[name](data, out / name)
        file.write_text(json.dumps({key: round(value, 3) for key, value in figures.items()}))
    return file.read_text()


def main() -> None:
    """Run the trials that the arguments ask for."""
    add = (parser := argparse.ArgumentParser("structure", description=__doc__)).add_argument
    add("data", type=Path, metavar="DATA")
    add("trials", nargs="*", default=["*"], help=f"names or patterns of: {', '.join(TRIALS)}")
    add("--out", type=Path, default=Path("runs/structure"))
    add("--jobs", type=int, default=1, help="runs at once, each on one thread")
    args = parser.parse_intermixed_args()
    names = [name for pattern in args.trials for name in TRIALS if fnmatch(name, pattern)]
    if not names:
        parser.error(f"no trial has such a name; there are {', '.join(TRIALS)}")
    with ProcessPoolExecutor(args.jobs) as pool:
        results = pool.map(measure, names, repeat(args.data), repeat(args.out))
        for name, figures in zip(names, results, strict=True):
            print(name, figures, flush=True)


if __name__ == "__main__":
    main()
