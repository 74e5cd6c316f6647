"""Dividing corpora, holding out, and what is reported about them."""

import tracemalloc
from collections import Counter

import pytest
from toys import plan_of, write_corpus

from sigmagraph import UserError
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.divide import Division
from sigmagraph.planning.summary import summary_of


def divide(count=100, gaps=False, **division):
    rows = [{name: str(n) for name in ("xy" if gaps and n % 2 else "xyz")} for n in range(count)]
    return {part.name: part for part in Division(**division).apply(Corpus.of("c", rows, "xyz"))}


def test_parts_are_disjoint_and_stay_aligned():
    parts = divide(
        test=10, valid={"x-y": 5}, pairs={"x-y": 7, "y-z": 8}, unpaired={"x": 0.5, "z": 20}
    )
    assert {name: (len(p), "".join(p.texts), p.split) for name, p in parts.items()} == {
        "c.test": (10, "xyz", "test"),
        "c.valid.x-y": (5, "xy", "valid"),
        "c.pairs.x-y": (7, "xy", "train"),
        "c.pairs.y-z": (8, "yz", "train"),
        "c.unpaired.x": (35, "x", "train"),
        "c.unpaired.z": (20, "z", "train"),
        "c.unused": (15, "xyz", "unused"),
    }
    rows = [set(row) for part in parts.values() for row in zip(*part.texts.values(), strict=True)]
    assert Counter(text for [text] in rows) == Counter(map(str, range(100)))


@pytest.mark.parametrize(
    ("ratio", "pairs"), [(0.04, 535), (0.08, 1070), (0.16, 2141), (0.32, 4282)]
)
def test_the_papers_supervision_ratios(ratio, pairs):
    assert len(divide(16_728, train=0.8, supervision_ratio=ratio)["c.pairs"]) == pairs


def test_pairs_are_taken_from_rows_that_have_both_languages():
    assert all(divide(gaps=True, pairs={"x-z": 50})["c.pairs.x-z"].texts["z"])
    with pytest.raises(UserError, match="51 rows, but only 50"):
        divide(gaps=True, pairs={"x-z": 51})


def test_pairs_are_held_out_where_nothing_is_for_validation(config, caplog):
    del config["corpora"]["check"]
    corpora = {corpus.name: corpus for corpus in plan_of(config).data.corpora}
    kept, held = (set(corpora[name].texts["latin"]) for name in ("stone", "stone.held_out"))
    assert (len(kept), len(held), kept & held, len(corpora["latin"])) == (54, 6, set(), 400)
    assert "6 of the 60 rows of 'stone' are held out" in caplog.text


def test_one_side_of_a_parallel_corpus_is_unpaired_text_too(config):
    found = plan_of(config).examples["digits", "digits"]
    assert {each.corpus: len(each.rows) for each in found} == {
        "stone": 60,
        "tablet": 60,
        "digits": 400,
    }


def test_dropped_rows_overlap_and_unknown_tokens_are_reported(tmp_path, caplog):
    def corpus(name, *pairs, **options):
        return write_corpus(tmp_path, name, [{"x": x, "z": z} for x, z in pairs], "xz", **options)

    corpora = {
        "pairs": corpus("pairs", ("a", "1"), ("b", "2"), ("a b a", "3"), ("", "4")),
        "exam": corpus("exam", ("A", "1"), ("b", "1"), ("c c", "5"), ("a b", "6"), split="test"),
    }
    languages = {"x": {"max_length": 2, "lowercase": True}, "z": {}}
    summary = summary_of(plan_of({"languages": languages, "corpora": corpora}))
    assert summary["routes"]["x-z"]["rows"] == 2
    assert summary["languages"]["x"]["unknown_rate"] == {"train": 0, "test": 2 / 6}
    assert "dropped 1 of 4 rows as blank" in caplog.text
    assert "dropped 1 of 3 x texts as too long" in caplog.text
    assert "1 are training pairs too; the same text is seen for 2 in x, 2 in z" in caplog.text


def test_tokenizers_never_see_test_rows(config, tmp_path):
    config["languages"]["latin"] = {"tokenizer": "bpe"}
    rows = [{"latin": "zzz", "digits": "9"}] * 50
    config["corpora"]["exam"] = write_corpus(tmp_path, "z", rows, rows[0], split="test")
    tokens = {name: each.vocabulary.tokens for name, each in plan_of(config).data.languages.items()}
    assert "z" not in "".join(tokens["latin"])
    assert "9" not in tokens["digits"]


@pytest.mark.slow
def test_memory_is_near_that_of_the_ids(config, tmp_path):
    """Python lists of these ids would take 20 MB, and the text itself 9 MB."""
    rows = ({"digits": " ".join(f"w{(n + k) % 500}" for k in range(40))} for n in range(50_000))
    config["corpora"]["large"] = write_corpus(tmp_path, "large", rows, ["digits"])
    tracemalloc.start()
    ids = plan_of(config).data.ids["large"]["digits"].ids
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ids.nbytes == 4_000_000
    assert peak < 2.25 * ids.nbytes
