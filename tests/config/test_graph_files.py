"""Graph files, groups and overrides, and the mistakes that people make in them."""

import json
import sys
from pathlib import Path

import hydra
import pytest
from toys import write_graph

from sigmagraph import UserError
from sigmagraph.experiment.job import Job
from sigmagraph.experiment.sweep import Sweep

GRAPH = """\
languages:
  no: {tokenizer: word}
  on: {tokenizer: char}
  pt_BR:
corpora:
  stone: {files: {no: stone.no, on: stone.on}}
  tablet: {table: tablet.csv, columns: {on: Número, pt_BR: Português}}
"""


@pytest.fixture
def graph(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "stone.no").write_text("en\nto\n")
    (folder / "stone.on").write_text("1\n2\n")
    (folder / "short.on").write_text("1\n")
    (folder / "tablet.csv").write_text("Número,Português\n3,três\n", encoding="utf-8")
    (folder / "graph.yml").write_text(GRAPH, encoding="utf-8")
    return folder / "graph.yml"


def experiment(graph, *overrides, more=""):
    graph.write_text(GRAPH + more, encoding="utf-8")
    return Job.of(graph, overrides).experiment


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_dry_run_reads_everything_and_writes_nothing(graph, command, encoding):
    graph.write_bytes(GRAPH.replace("\n", "\r\n").encode(encoding))
    summary = json.loads(command("train", graph, "--dry-run", "--json").out)
    assert list(summary["languages"]) == ["no", "on", "pt_BR"]
    assert {name: each["rows"] for name, each in summary["corpora"].items()} == {
        "stone": 2,
        "tablet": 1,
    }
    assert sum(route["share"] for route in summary["routes"].values()) == pytest.approx(1)
    assert not Path("runs").exists()


def test_paths_are_relative_to_where_they_were_written(graph, tmp_path):
    found = experiment(graph, "corpora.stone.files.on=dé (1).txt", "out=007", more="data_dir: .")
    assert found.corpora["stone"].files == {
        "no": [graph.parent / "stone.no"],
        "on": [tmp_path / "dé (1).txt"],
    }
    assert (found.out, found.data_dir) == (tmp_path / "007", graph.parent)
    found = experiment(graph, "data_dir=.", "corpora.tablet.table=${data_dir}/t.csv")
    assert found.corpora["tablet"].table == tmp_path / "t.csv"


@pytest.mark.parametrize("name", ["2025_01_15", "1.10", "12e45", "+7", "007", "true", "7"])
def test_a_value_is_read_as_its_keys_type(graph, tmp_path, name):
    assert experiment(graph, f"out={name}").out == tmp_path / name
    assert experiment(graph, more=f"out: {name}").out == graph.parent / name
    for override in (
        f"corpora.tablet.missing={name}",
        f"corpora.tablet.missing=[{name}]",
        f"corpora.tablet={{table:t.csv,missing:[{name}]}}",
    ):
        assert experiment(graph, override).corpora["tablet"].missing == [name]
    jobs = Sweep.of(graph, [f"corpora.tablet.table={name},x"]).jobs
    assert [job.experiment.corpora["tablet"].table.name for job in jobs] == [name, "x"]


def test_text_is_taken_as_written_and_numbers_stay_numbers(graph):
    found = experiment(
        graph,
        *("out=run #1: é", "train.steps=1e3", "train.warmup=0.10", "train.seed=1_000"),
        *("corpora.tablet.columns.on=2", "corpora.tablet.columns.pt_BR=2025_01"),
        *("languages.on.tokenizer=pattern", "languages.on.tokenizer.pattern=[a-z]"),
        "languages.no.tokens=[null,true,0.50]",
    )
    assert (found.train.steps, found.train.warmup, found.train.seed) == (1000, 0.1, 1000)
    assert (found.out.name, found.languages["on"].tokenizer.pattern) == ("run #1: é", "[a-z]")
    assert found.corpora["tablet"].columns == {"on": [2], "pt_BR": ["2025_01"]}
    assert found.languages["no"].tokens == ["null", "true", "0.50"]
    assert experiment(graph, "out=null", more="out: run").out is None


@pytest.mark.parametrize("name", ["f ${x}", "f \\${x", "50% ${oc.env:HOME}"])
def test_a_folders_name_is_not_interpolated(graph, tmp_path, monkeypatch, name):
    folder = graph.parent.rename(tmp_path / name)
    (folder / "model").mkdir()
    (folder / "model/mine.yaml").write_text("width: 48\n")
    (folder / "odd_folders_plugin.py").touch()
    monkeypatch.delitem(sys.modules, "odd_folders_plugin", raising=False)
    monkeypatch.setattr(sys, "path", sys.path[:])
    more = "model: mine\ndata_dir: .\nout: ${data_dir}/run\nplugins: odd_folders_plugin"
    found = experiment(folder / graph.name, more=more)
    assert (found.model.width, found.out) == (48, folder / "run")
    assert found.corpora["tablet"].table == folder / "tablet.csv"
    keys = {"languages": {"a": {}, "b": {}}, "corpora": {"c": {"table": folder / "tablet.csv"}}}
    assert Job.of(keys).experiment.corpora["c"].table == folder / "tablet.csv"


def test_an_index_reaches_into_a_list(graph):
    more = "routes: [no-on, on-no, on-pt_BR]"
    assert list(experiment(graph, "routes.1=auto", "~routes.0", more=more).routes) == [
        *("auto", "on-pt_BR")
    ]
    with pytest.raises(UserError, match="has 3 items"):
        experiment(graph, "routes.3=auto", more=more)


def test_a_dictionary_replaces_its_block_and_says_what_it_drops(graph, caplog):
    found = experiment(graph, "train={steps:5}", more="train: {steps: 9, seed: 3}")
    assert (found.train.steps, found.train.seed, "drops seed." in caplog.text) == (5, 0, True)


def test_a_glob_sweeps_over_a_groups_names(graph):
    jobs = Sweep.of(graph, ["model=glob([tiny,med*,sm*],exclude=small)"]).jobs
    assert {job.label.name for job in jobs} == {"model=tiny", "model=medium"}
    with pytest.raises(UserError, match="matches nothing"):
        Sweep.of(graph, ["train.seed=glob(*)"])


def test_groups_presets_and_values(graph):
    more = "schedule: {kind: unsupervised_first, keep: 0.5}\nmodel: tiny\n"
    found = experiment(
        graph, "model.layers=3", "bottleneck.temperature=2", "bottleneck=gumbel", more=more
    )
    assert (found.model.width, found.model.layers, found.bottleneck.temperature.end) == (32, 3, 2)
    assert experiment(graph, "schedule=joint", more=more).schedule.kind == "joint"
    assert experiment(graph, "schedule=unsupervised_first", more=more).schedule.keep == 0.5
    assert experiment(graph, "~schedule.keep", more=more).schedule.keep is None
    (graph.parent / "model").mkdir()
    (graph.parent / "model" / "mine.yaml").write_text("width: 48\n")
    found = experiment(graph, more="defaults: [{model: mine}, _self_]\nmodel: {layers: 5}")
    assert (found.model.width, found.model.layers) == (48, 5)


def test_an_edge_starts_from_the_graphs_model(graph):
    more = "edges:\n- no <-> on: {model: {layers: 4}, bottleneck: vq}\n- on -> pt_BR\n"
    edges = experiment(graph, "model=tiny", more=more).graph().edges
    assert set(edges) == {("no", "on"), ("on", "no"), ("on", "pt_BR")}
    own = edges["on", "no"]["options"]
    assert (own.model.width, own.model.layers, own.bottleneck.kind) == (32, 4, "vq")


def test_overrides_reach_into_short_forms(graph):
    found = experiment(graph, "routes.no-on.weight=2", "edges=[no <-> on, on -> pt_BR]")
    assert (list(found.routes), len(found.graph().edges)) == (["auto", "no-on"], 3)


def test_a_callers_own_hydra_is_left_alone(graph):
    with hydra.initialize(version_base=None):
        assert experiment(graph, "model=tiny").model.width == 32
        assert hydra.compose(overrides=["+a=1"]) == {"a": 1}


def test_a_sweep_is_every_combination(graph):
    _, jobs = Sweep.of(graph, ["train.seed=1,2", "bottleneck=vq,gumbel", "out=sweep"]).placed(False)
    assert [
        (j.experiment.train.seed, j.experiment.bottleneck.kind, j.experiment.out.name) for j in jobs
    ] == [*((1, "vq", "0"), (1, "gumbel", "1"), (2, "vq", "2"), (2, "gumbel", "3"))]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(25))


@pytest.mark.parametrize(
    ("more", "overrides", "words"),
    [
        ("trian: {}", [], ["line 8", "unknown key 'trian'", "did you mean 'train'"]),
        ("train:\n  seed: 1\n  stepz: 5", [], ["line 10", "train.stepz"]),
        ("", ["train.stepz=5"], ["'train.stepz=5'", "did you mean 'steps'"]),
        ("", ["train.steps=many"], ["train.steps", "integer", "'many'"]),
        ("", ["train.batch_size=0"], ["train.batch_size", "greater than 0"]),
        ("", ["train.seed=1,2"], ["--multirun"]),
        ("", ["model=glob(*)"], ["--multirun"]),
        ("", ["train.ema=interval(0,1)"], ["train.ema", "number"]),
        ("", ["steps"], ["key=value"]),
        ("", ["train.device=abacus"], ["abacus"]),
        ("", ["estimator=magic"], ["unknown estimator 'magic'", "straight_through"]),
        ("", ["model.width=30"], ["multiple"]),
        ("  x: {files: {klingon: stone.no}}", [], ["line 8", "unknown language 'klingon'"]),
        ("edges: [no -> klingon]", [], ["unknown language 'klingon'"]),
        ("routes: [no-klingon]", [], ["unknown language 'klingon'"]),
        ("  x: {files: {no: gone.txt}}", [], ["corpus 'x'", "gone.txt: no such file"]),
        ("  x: {files: {no: stone.no, on: short.on}}", [], ["stone.no has 2", "short.on has 1"]),
        ("routes: [no-pt_BR]", [], ["no training corpus has both no and pt_BR"]),
        ("edges: [no <-> on]", [], ["'pt_BR' is unreachable"]),
        ("edges: [no -> on, on -> pt_BR]\nroutes: [on-no]", [], ["'no' is unreachable from 'on'"]),
        ("", ["languages.idle={}"], ["'idle' has no text"]),
        ("", ["languages.pt-PT={}"], ["pt-PT", "ASCII letter"]),
        ("", ["data_dir=nowhere"], ["nowhere is not a folder"]),
        ("", ["out=my project"], ["already in use"]),
        ("", ["out=${nothing}"], ["nothing"]),
        ("corpora: {}", [], ["line 8", "'corpora' is given twice"]),
        ("train:\n\tsteps: 5", [], ["line 9", "spaces"]),
        ("train: &a [*a]", [], ["nested deeper"]),
        (BOMB, [], ["100,000 values"]),
        ("#" * 1_000_000, [], ["1,000,000 bytes"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_mistakes_exit_2_with_their_cause_before_training(graph, command, more, overrides, words):
    graph.write_text(GRAPH + more, encoding="utf-8")
    result = command("train", graph, *overrides)
    assert (result.code, result.out) == (2, "")
    assert [word for word in words if word not in result.err] == []
    assert not Path("runs").exists()


def test_shipped_graphs_are_found_from_any_folder():
    assert Job.of("scan").experiment == Job.of("graphs/scan.yaml").experiment
    with pytest.raises(UserError, match="did you mean 'rosetta_three'"):
        Job.of("rosetta_tree")
    with pytest.raises(UserError, match=r"has no tasks_train_simple\.txt"):
        Job.of("scan", ["data_dir=."]).plan()


def test_edges_that_nothing_can_teach_are_named_at_the_start(graph, command):
    warned = command("train", graph, "--dry-run", "routes=supervised").err
    assert "no route can teach no-pt_BR, pt_BR-no" in warned
    assert "no route can teach" not in command("train", graph, "--dry-run").err


def test_naming_the_default_kind_keeps_the_graphs_options(config, tmp_path):
    config["edges"] = ["all", {"latin -> greek": {"model": {"kind": "transformer", "layers": 3}}}]
    config["model"] = {"width": 24}
    model = Job.of(write_graph(tmp_path, config)).experiment.edges["latin -> greek"].model
    assert (model.width, model.layers) == (24, 3)
