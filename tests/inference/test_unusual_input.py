"""Input unlike the training text gets its best reading and a flag."""

import json
from dataclasses import replace
from itertools import permutations

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from toys import toy_network, translator_of

import sigmagraph
from sigmagraph import Decoding, UserError
from sigmagraph.config.options import checked
from sigmagraph.data.text.vocabulary import UNKNOWN
from sigmagraph.edges.learned import LearnedEdge
from sigmagraph.graph.paths import Path
from sigmagraph.inference import proposing
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.system import for_inference

NAMES = ["Abe", "Bo", "Cy", "Di", "Ed", "Flo", "Gil", "Hu", "Io", "Jo", "Kit", "Lu", "Mo", "Ny"]
CODE = "while x:\n  si\u0303\xa0!"


@pytest.fixture(scope="module")
def copier(tmp_path_factory, store):
    """A run that copies names, swaps them, and writes one text with all that could be lost."""
    rows = [(f"{a} sees {b}", f"{b} seen by {a}") for a, b in permutations(NAMES, 2)]
    rows += [(f"{name} runs", f"{name} ran") for name in NAMES] * 4 + [("loop", CODE)] * 20
    graph = {
        "languages": {name: {"vocabulary": "both"} for name in ("x", "y")},
        "corpora": {"main": {"rows": [{"x": x, "y": y} for x, y in rows]}},
        "edges": ["x -> y"],
        "routes": "supervised",
        "train": {"steps": 200, "hold_out": 0, "checkpoint_every": 1.0, "lookup": False},
        "out": str(tmp_path_factory.mktemp("copier") / "run"),
    }
    return sigmagraph.train(graph, ["model=tiny"], progress=False)


@pytest.mark.parametrize("beam", [1, 4])
def test_unseen_names_are_carried_to_their_places(copier, beam):
    lines = ["Quin runs", "Quin sees Bo", "Quin sees 417", "Quin sees Quin"]
    expected = ["Quin ran", "Bo seen by Quin", "417 seen by Quin", "Quin seen by Quin"]
    assert copier.translate(lines, "x", "y", beam=beam) == expected


def test_json_marks_each_line_and_one_warning_counts_them(copier, command, tmp_path, monkeypatch):
    monkeypatch.setattr("runners.translate.CHUNK", 2)
    lines = ["Bo runs", "Quin sees Vi", "bo RUNS", "loop", "Bo runs " * 4, "\u200b", "Vi runs"]
    (tmp_path / "in").write_text("\n".join(lines), encoding="utf-8")
    asked = "translate", copier.path, "--from=x", "--to=y", "--input=in"
    done = command(*asked, "--json")
    found = list(map(json.loads, done.out.splitlines()))
    scores = "probability", "log_prob", "score"
    assert set(found[0]) == {"source", "route", "translation", "intermediate", *scores}
    assert found[1]["unknown"] == ["Quin", "Vi"]
    assert found[2]["read_as"] == [["bo", "Bo"], ["RUNS", "runs"]]
    assert [found[row]["translation"] for row in (2, 3, 5)] == ["Bo ran", CODE, ""]
    assert found[4]["too_long"]
    assert done.err.count("warning") == 1
    assert "4 of 7 lines" in done.err
    assert "2 with unknown tokens, such as 'Quin', 'Vi' (lines 2, 7)" in done.err
    done = command(*asked)
    assert done.out.splitlines()[3:4] == [CODE.replace("\n", "\\n")]
    assert "1 translations have line breaks" in done.err


def test_new_rows_that_were_trained_on_are_counted(copier, caplog):
    pairs = ("Bo  runs", "Bo ran"), ("Cy runs", "Cy ran"), ("Vi runs", "Vi ran")
    copier.evaluate([{"x": x, "y": y} for x, y in pairs])
    assert "of its 3 test rows, 2 are training pairs" in caplog.text


def always(network, symbol):
    """Make the edge from x to z prefer one id at every step."""
    edge = network.edges["x", "z"]

    class Biased(type(edge)):
        logits_of = LearnedEdge.logits_of

        def decode(self, *arguments):
            decoded = super().decode(*arguments)
            decoded.logits[..., symbol] += 50
            return decoded

    network.edges["x", "z"] = Biased(**vars(edge))
    return network


@pytest.mark.parametrize("search", [{}, {"beam": 3}, {"samples": 3}])
def test_the_unknown_token_is_written_only_when_asked_for(search):
    network = always(toy_network(), 2)
    [found] = translator_of(network, **search).translate(["ab"], Path.of("x", "z"))
    assert len(found) == max(search.values(), default=1)
    assert all(UNKNOWN not in each.text and each.flags.unknown_avoided for each in found)
    scores = translator_of(network).score(["ab"], [found[0].text], Path.of("x", "z"))
    assert scores == pytest.approx([found[0].log_prob])
    asked = translator_of(network, allow_unknown=True, **search)
    assert asked.best(["ab"], Path.of("x", "z")) == [UNKNOWN * 6]


def test_cuts_are_flagged_also_at_a_pivot():
    searching = translator_of(always(toy_network(), 3))
    [[short], [long]] = searching.translate(["ab", "abababa"], Path.of("x", "z"))
    assert (short.text, short.flags) == ("aaaaaa", Flags(output_cut=True))
    assert long.flags == Flags(too_long=True, in_parts=True, output_cut=True)
    assert searching.translate(["ab"], Path.of("x", "z", "x"))[0][0].flags.output_cut


def word_model():
    network = toy_network(seed=1)
    network.languages["x"] = replace(network.languages["x"], single_words=True)
    return network


def test_a_word_model_takes_a_phrase_word_by_word():
    network, path = word_model(), Path.of("x", "z")
    first, second, both = translator_of(network, beam=3).translate(["a", "bc", "a bc"], path)
    sums = sorted((a.log_prob + b.log_prob for a in first for b in second), reverse=True)
    assert both[0].text == f"{first[0].text} {second[0].text}".strip()
    assert all(each.flags.by_word and each.log_prob in sums for each in both)
    [[whole]] = translator_of(network, by_word=False).translate(["a bc"], path)
    assert whole.flags.unknown == (" ",)
    asked = translator_of(toy_network(seed=1), beam=3, by_word=True)
    assert asked.best(["a bc"], path) == [both[0].text]


@pytest.mark.parametrize("search", [{}, {"beam": 3}, {"samples": 2}])
@pytest.mark.parametrize("network", [word_model(), toy_network(copy_head=True)])
@settings(max_examples=6)
@given(lines=st.lists(st.text("abcdA xy\xad", max_size=8), min_size=2, max_size=4))
def test_a_batch_gives_what_its_lines_give_one_by_one(network, search, lines):
    def translate(texts, numbers):
        found = translator_of(network, **search).translate(texts, Path.of("x", "z"), numbers)
        return [[(e.text, e.flags, round(e.log_prob, 6)) for e in beam] for beam in found]

    alone = [translate([line], [number])[0] for number, line in enumerate(lines)]
    assert translate(lines, range(len(lines))) == alone


def test_a_batch_shrinks_as_the_beam_grows_and_a_beam_has_a_limit(monkeypatch):
    sizes, search = [], LearnedEdge.search
    monkeypatch.setattr(
        LearnedEdge, "search", lambda *given: sizes.append(len(given[1])) or search(*given)
    )
    monkeypatch.setattr(proposing, "BATCH_SCORES", 7 * 5 * 2)  # symbols, beam, rows
    monkeypatch.setattr(proposing, "MOST_SCORES", 7 * 9)
    translator_of(toy_network(), beam=5, allow_unknown=True).best(
        [*"abcd", "ab"], Path.of("x", "z")
    )
    assert sizes == [2, 2, 1]
    with pytest.raises(UserError, match="The widest is 9"):
        translator_of(toy_network(), beam=10).best(["a"], Path.of("x", "z"))
    with pytest.raises(UserError, match="1000"):
        checked(Decoding, {"beam": 10**9})


def test_only_the_cpu_translates_in_double_precision():
    for device, dtype in ("cpu", torch.float64), ("meta", torch.float32):
        assert next(for_inference(toy_network(), torch.device(device)).parameters()).dtype == dtype
