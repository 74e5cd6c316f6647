"""The two rules about setting keys, presets of one's own, and the race between presets."""

import random
from dataclasses import fields
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from string import ascii_lowercase

import pytest
from toys import write_graph

import sigmagraph
from sigmagraph.config.built_in import ROOT
from sigmagraph.data.corpus import Corpus
from sigmagraph.planning.choices import with_choices
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults import choose, presets
from sigmagraph.planning.defaults.profile import Profile
from sigmagraph.runs.folder import RunFolder

KINDS = "lexicon", "word_list", "sentences", "subwords", "copied_names"
SPECIAL = {
    "latent": {"languages": {"a": {}, "b": {"latent": {"symbols": 4, "max_length": 3}}}},
    "classes": {"languages": {"a": {}, "b": {"latent": {"symbols": 4}}}, "model": "hmm"},
    "grammar": {"languages": {"a": {}, "b": {"latent": {"trees": "a"}}}, "model": "pcfg"},
}
CASES = [
    pytest.param(kind, seed, marks=[pytest.mark.slow] * (kind not in KINDS[:2] or not seed))
    for kind in (*KINDS, *SPECIAL)
    for seed in range(1 + (kind in KINDS))
]


def rows_of(kind, names, count, rng):
    def word():
        return "".join(rng.sample(ascii_lowercase, rng.randint(4, 7)))

    words = [word() for _ in range({"subwords": 3000, "copied_names": 500}.get(kind, 20))]
    for _ in range(count):
        text = word() if kind in ("lexicon", "word_list") else " ".join(rng.choices(words, k=7))
        others = {
            "lexicon": lambda n, t=text: " ".join(chr(ord(c) + 900 + 30 * n) for c in t),
            "word_list": lambda n, t=text: t.replace("abcdefghijk"[n], "x"),
            "copied_names": lambda n, t=text: f"SEE{n} ( {t} )",
        }.get(kind, lambda n, t=text: " ".join(reversed(t.upper().split())))
        yield {name: others(n) if n else text for n, name in enumerate(names)}


@cache
def generated(kind, seed):
    """A graph without settings, and corpora of a random size and shape."""
    rng = random.Random(f"{kind}{seed}")
    names = "abcdefghij"[: rng.choice([3, 4]) if kind == "word_list" else rng.choice([2, 3])]
    corpora = [Corpus.of("pairs", rows_of(kind, names, rng.choice([12, 25, 50]), rng), names)]
    if seed or kind in SPECIAL:
        corpora.append(Corpus.of("text", rows_of(kind, "a", 100, rng), "a"))
    graph = {"languages": {name: {} for name in names}, "corpora": {"c": {"table": "t.tsv"}}}
    return graph | SPECIAL.get(kind, {}), corpora[kind in SPECIAL :]


WHOLE = "routes", "tokenizer", "latent", "temperature", "longest", "entropy"


def leaves(block, prefix=""):
    for key, value in block.items():
        if isinstance(value, dict) and key not in WHOLE:
            yield from leaves(value, f"{prefix}{key}.")
        elif key != "corpora":
            yield prefix + key, value


def with_key(block, key, value):
    first, _, rest = key.partition(".")
    inner = block.get(first) or {}
    inner = {"kind": inner} if isinstance(inner, str) else inner
    return block | {first: with_key(inner, rest, value) if rest else value}


def settled(graph, corpora):
    experiment = Experiment.model_validate(graph)
    chosen = with_choices(experiment, choose(experiment, corpora, []).ways[0])
    return dict(leaves(chosen.model_dump(mode="json", exclude={"corpora"})))


def every_key(settings):
    """Of the languages' keys, only those of the first two."""
    return [key for key in settings if not fnmatchcase(key, "languages.[c-z].*")]


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_writing_down_a_chosen_value_changes_nothing(kind, seed):
    graph, corpora = generated(kind, seed)
    settings = settled(graph, corpora)
    for key in every_key(settings):
        assert settled(with_key(graph, key, settings[key]), corpora) == settings, key


LENGTHS = ["train.steps", "train.pairs_first", "train.refit"]
ROUTES = ["routes", "max_hops", *LENGTHS]
RECIPE = [
    "preset",
    "model.*",
    "train.*",
    "schedule.*",
    "estimator.*",
    "sharing",
    "ensemble",
    *ROUTES,
]
FOLLOWS = {  # as docs/presets.md has it
    "preset": RECIPE,
    "model.kind": [*RECIPE, "languages.*"],  # an hmm or a parser needs its own tokens and limits
    "bottleneck.kind": [*RECIPE, "bottleneck.*"],
    "languages.*.tokenizer": [*RECIPE, "languages.*.vocabulary"],
    "languages.*.bundle": [*RECIPE, "languages.*"],
    "languages.*.lowercase": [*RECIPE, "languages.*.vocabulary"],
    "languages.*.vocabulary": ["train.rename", "train.weight_decay", "model.dropout"],
    "train.rename": ["train.weight_decay", "model.dropout"],
    "model.width": ["train.learning_rate", "train.lookahead"],
    "train.patience": ["train.keep"],
    "train.decay": ["train.keep"],
    "model.race": ["train.steps"],
    "train.optimizer": ["train.learning_rate"],
    "train.hold_out": LENGTHS,
    "routes": ROUTES,
    "sharing": ROUTES,
    "estimator.kind": ["estimator.*", "train.lookahead", "train.learning_rate", *ROUTES],
    "schedule.kind": ["schedule.*", *ROUTES],
    "schedule.shift_at": ["train.pairs_first"],
}
OTHER_VALUES = {
    "preset": [[], ["lexicon"]],
    "model.kind": ["gru", "monotonic", "transformer"],
    "bottleneck.kind": ["gumbel", "vq"],
    "estimator.kind": ["straight_through", "exact"],
    "schedule.kind": ["joint", "unsupervised_first"],
    "routes": ["auto", "supervised"],
    "sharing": ["edge", "all"],
    "focus": [["a"]],
    "tokenizer": ["char", "word"],
    "vocabulary": ["mine"],
    "normalize": ["nfd"],
    "tokens": [["x"]],
    "code": ["x"],
    "device": ["cpu"],
    "precision": ["float32"],
    "optimizer": ["adamw", "muon"],
    "decay": ["none"],
    "keep": ["best", "average", 0.5],
    "order": [2],
    "out": ["elsewhere"],
}
OF_THE_GRAPH = "edges.*", "*.latent", "*.grammar", "data_dir", "start_from", "freeze", "plugins"


def other_values(key, value):
    if named := OTHER_VALUES.get(key) or OTHER_VALUES.get(key.rpartition(".")[2]):
        return named
    if isinstance(value, dict):  # a number that may be annealed
        return [0.5]
    if isinstance(value, bool):
        return [not value]
    return [2, False] if value is None else [value + 1, value * 2, value / 2, 0.5, 0]


@pytest.mark.parametrize(("kind", "seed"), CASES)
def test_setting_a_key_changes_only_what_follows_from_it(kind, seed):
    graph, corpora = generated(kind, seed)
    settings, tried = settled(graph, corpora), set()
    keys = [k for k in every_key(settings) if not any(fnmatchcase(k, p) for p in OF_THE_GRAPH)]
    for key in keys:
        allowed = [key, *(k for p in FOLLOWS if fnmatchcase(key, p) for k in FOLLOWS[p])]
        for value in other_values(key, settings[key]):
            if key in tried and key not in FOLLOWS:
                break
            try:
                after = settled(with_key(graph, key, value), corpora)
            except (ValueError, sigmagraph.UserError):  # that value is not one for this key
                continue
            if after[key] != settings[key]:
                tried.add(key)
            changed = [k for k in settings | after if after.get(k) != settings.get(k)]
            assert not [k for k in changed if not any(fnmatchcase(k, p) for p in allowed)], key
    # A latent language takes no other key, and only its own kind of model can write it.
    fixed = {k for k in keys if kind in SPECIAL and k.startswith(("languages.b", "model.kind"))}
    assert sorted(set(keys) - fixed - tried) == []


def test_no_count_is_a_cliff():
    def after(kind, names, pairs, unpaired=0):
        rng = random.Random(0)
        corpora = [Corpus.of("pairs", rows_of(kind, names, pairs, rng), names)]
        corpora += [Corpus.of("text", rows_of(kind, "a", unpaired, rng), "a")] * bool(unpaired)
        graph = {"languages": dict.fromkeys(names), "corpora": {"c": {"table": "t.tsv"}}}
        return {k: v for k, v in settled(graph, corpora).items() if "languages" not in k}

    assert after("lexicon", "ab", 100, 1) == after("lexicon", "ab", 100)
    for kind in "sentences", "word_list":
        eight, nine = after(kind, "abcdefgh", 60), after(kind, "abcdefghi", 60)
        assert {key for key in eight if eight[key] != nine[key]} <= set(LENGTHS)
        assert 1 <= nine["train.steps"] / eight["train.steps"] < 1.3
    widths = [after("lexicon", "ab", pairs)["model.width"] for pairs in (2000, 3000, 4500, 6000)]
    assert widths == [64, 80, 96, 112]


def lexicon(**keys):
    rows = list(rows_of("lexicon", "ab", 40, random.Random(0)))
    return {"languages": {"a": {}, "b": {}}, "corpora": {"main": {"rows": rows}}, **keys}


def chosen(graph, *overrides):
    choices = sigmagraph.dry_run(graph, overrides)["choices"]
    return {key: choice["value"] for choice in choices for key in choice["keys"]}


def test_a_preset_can_be_copied_changed_and_built_on(tmp_path):
    Path("preset").mkdir()
    Path("preset/copy.yaml").write_text((presets.SHIPPED / "lexicon.yaml").read_text("utf-8"))
    Path("preset/long.yaml").write_text(
        "after: lexicon\nlet: {pair_pace: = 2 * default}\ntrain: {seed: = data.rows + ensemble}"
    )
    graph = write_graph(tmp_path, lexicon())
    usual, long = chosen(graph), chosen(graph, "preset=long", "ensemble=2")
    assert chosen(graph, "preset=copy") | {"preset": ["lexicon"]} == usual
    # Two edges of 40 pairs take 21 * 2 * 6.3 steps, or twice as many, and a fifth more to refit.
    assert (usual["train.steps"], long["train.steps"], long["train.seed"]) == (400, 800, 42)
    Path("preset/longer.yaml").write_text("after: long\ntrain: {steps: = default + 1}")
    assert chosen(graph, "preset=longer")["train.steps"] == 801
    assert chosen(graph, "preset=[]").keys() == {f"languages.{n}.tokenizer" for n in "ab"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train: {steps: = data.rws}", "preset mine: train.steps: .*rws"),
        ("train: {steps: = 2 * pace}", "unknown name 'pace'"),
        ("train: {steps: = 1 +}", "preset mine: train.steps: "),
        ("train: {steps: = train.seed, seed: = train.steps}", "needs its own value"),
        ("train: {stepz: 3}", "preset mine: .*unknown key 'stepz'"),
        ("corpora: {}", "unknown key 'corpora'"),
        ("after: lexikon", "unknown preset 'lexikon'"),
        ("[]", "is no preset"),
    ],
)
def test_a_mistake_in_a_preset_is_named(text, message):
    Path("preset").mkdir()
    Path("preset/mine.yaml").write_text(text)
    with pytest.raises(sigmagraph.UserError, match=message):
        chosen(lexicon(preset="mine"))


def test_the_manual_names_every_preset_and_all_of_the_profile():
    page = (ROOT / "docs/presets.md").read_text("utf-8")
    names = [*presets.shipped(), *presets.FUNCTIONS, *(field.name for field in fields(Profile))]
    assert [name for name in names if f"`{name}" not in page] == []


@pytest.mark.slow
def test_two_plausible_presets_race_and_the_run_keeps_the_winner():
    """Words that are glossed one by one are long tokens in order, which both models can learn."""
    rng = random.Random(0)
    words = ["".join(rng.sample(ascii_lowercase, 5)) for _ in range(30)]
    texts = [" ".join(rng.sample(words, 5)) for _ in range(120)]
    graph = lexicon(edges="a -> b", out="run", ensemble=1, train={"steps": 200, "rerank": False})
    graph["corpora"]["main"]["rows"] = [{"a": text, "b": text.upper()} for text in texts]
    assert chosen(graph)["preset"] == ["sentences"]
    folder = RunFolder(sigmagraph.train(graph, progress=False).path)
    [choice] = (choice for choice in folder.choices() if choice.keys == ["preset"])
    assert (choice.value, "won a short race" in choice.reason) == (["lexicon"], True)
    assert folder.spec().model.kind == "monotonic"
    sigmagraph.train(graph, ["train.steps=210"], progress=False, resume=True)
    assert folder.info().steps > 200
