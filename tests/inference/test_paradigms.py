"""Inflection with no setting: tags as sets, analogy, and the files that people keep."""

import json
from pathlib import Path

import pytest
from inflections import graph_of, noun, paradigms, rows_of, stems, unimorph, verb
from toys import plan_of, write_table

import sigmagraph
from sigmagraph import Decoding
from sigmagraph.inference.analogy import applied, rule_of
from sigmagraph.training.folds import folds_of

PASTS = "si", "ko", "nu"
ENDS = ["lemma", "features"], "form"
QUICK = "model=counts"


@pytest.fixture(scope="module")
def hidden_classes(tmp_path_factory, store):
    graph = graph_of(rows_of(paradigms(18, 0, PASTS)), out=tmp_path_factory.mktemp("verbs") / "run")
    return sigmagraph.train(graph, ["train.steps=20"], progress=False)


def covered(by_lemma, known):
    rows = rows_of(by_lemma)
    return rows, [row | {"form": row["form"] * (row["features"] in known)} for row in rows]


def share_right(guesses, rows):
    return sum(guess.text == rows[guess.row]["form"] for guess in guesses) / len(guesses)


def test_one_known_form_tells_the_class_that_the_lemma_hides(hidden_classes):
    exam = paradigms(12, 1, PASTS)
    rows, told = covered(exam, ["V;PST;1;SG"])
    assert share_right(hidden_classes.fill(told), rows) > 0.95
    assert 0.45 < share_right(hidden_classes.fill(covered(exam, ["V;PRS;1;SG"])[1]), rows) < 0.8


def test_asking_begins_with_a_past_of_each_lemma(hidden_classes):
    _, rows = covered(paradigms(3, 1, PASTS), [])
    asked = [rows[guess.row] for guess in hidden_classes.ask(rows, hidden_classes.fill(rows), 3)]
    assert len({row["lemma"] for row in asked}) == 3
    assert all("PST" in row["features"] for row in asked)


def test_tags_in_any_order_and_with_any_separator_are_the_same_input(hidden_classes):
    spellings = ["V;PST;1;PL", "PL;1;PST;V", "1.PL, V|PST", "pst pl 1 v"]
    scores = hidden_classes.score([("bado", s) for s in spellings], ["badosimme"] * 4, *ENDS)
    [other] = hidden_classes.score([("bado", "V;PRS;1;PL")], ["badosimme"], *ENDS)
    assert scores == pytest.approx([scores[0]] * 4) and other != pytest.approx(scores[0])


def test_a_row_without_its_lemma_stays_empty(hidden_classes):
    assert hidden_classes.fill([{"lemma": "", "form": "", "features": "V;PRS;1;SG"}]) == []


@pytest.mark.parametrize("tagged", [True, False])
@pytest.mark.slow
def test_the_network_alone_carries_new_stems_and_letters_over(tagged):
    rows = rows_of(paradigms(60, 0))[:: 9 if tagged else 8]
    rows = rows if tagged else [{"lemma": row["lemma"], "form": row["form"]} for row in rows]
    keys = ["train.steps=100", "ensemble=1", "train.rerank=false", "train.hold_out=0"]
    run = sigmagraph.train(graph_of(rows, out="run"), keys + ["routes=[lemma-form]"] * (not tagged))
    new = ["žuþabe", "Vuvuvu", "laðigo", "rope", "bilbdoga"]
    lines = [(stem, "V;PRS;1;SG") if tagged else stem for stem in new]
    beams = run.search(lines, *(ENDS if tagged else ("lemma", "form")), decoding=Decoding())
    assert [beam[0].text for beam in beams] == [stem + "n" for stem in new]


def test_rules_give_back_what_they_came_from():
    for word, form in zip(stems(200, 0), stems(200, 1), strict=True):
        assert applied(rule_of(word, form), word) == form
    assert applied(rule_of("Baum", "Bäume"), "Saum") == "Säume"


def test_a_lemma_is_never_on_both_sides_of_a_validation_or_a_fold():
    plan = plan_of(graph_of(rows_of(paradigms(12, 0))))
    folds, language = list(folds_of(plan)), plan.data.languages["lemma"]
    left_out = [{row["lemma"][0] for row in left.rows} for _, _, left in folds]
    held = {row["lemma"][0] for row in plan.data.evaluation_set("valid").rows}
    assert sorted([*held, *(lemma for some in left_out for lemma in some)]) == sorted(stems(12, 0))
    for (fold, _, _), out in zip(folds, left_out, strict=True):
        trained = {language.decode(ids) for ids, _ in fold.pairs(("lemma", "form"), 1000)}
        assert trained == set(stems(12, 0)) - out - held


def test_only_sets_of_tags_beside_two_like_words_are_bundles():
    def bundles(rows, **keys):
        return plan_of(graph_of(rows, **keys)).experiment.bundles

    rows = rows_of(paradigms(12, 0))
    assert bundles(rows) == bundles(rows, routes=["lemma+features-form"]) == ["features"]
    signed = plan_of(graph_of(rows)).data.languages["features"].split
    assert signed("N;+DEF") == signed("DEF+N") != signed("N;-DEF")
    assert not bundles(rows, routes=["lemma+form-features"])
    assert not bundles([row | {"features": " ".join(row["form"].upper())} for row in rows])
    ordered = {"V;PRS;1;SG": "1;2", "V;PRS;2;SG": "2;1"}  # who does it to whom
    assert not bundles([r | {"features": ordered.get(r["features"], r["features"])} for r in rows])


def test_unimorph_s_files_go_through_init_train_and_fill(command):
    rows, gaps = covered(paradigms(4, 1, PASTS), ["V;PST;2;SG"])
    Path("xyz").write_text(unimorph(rows_of(paradigms(12, 0, PASTS))).replace("G\n", "G\n\n"))
    Path("new").write_text(unimorph(gaps))
    assert "lemma, form, features" in command("init", "xyz").err
    trained = json.loads(command("train", "xyz.yaml", QUICK, "out=run", "--json").out)
    assert trained["baselines"] == {"lemma+features-form": {"copying": 0, "nearest": 0}}
    assert command("fill", "run", "new", "--out", "filled", "--no-marks").code == 0
    assert Path("filled").read_text() == unimorph(rows)
    command("fill", "run", "new", "--out", "marked")
    assert command("fill", "run", "marked").out == Path("marked").read_text()
    assert command("inspect", "run").code == 0


def test_a_sheet_has_nouns_and_verbs_and_each_gets_only_its_own_cells(command):
    def sheet(name, by_lemma):
        cells = dict.fromkeys([*verb(""), *noun("")], "")
        rows = (
            {"Word": w, "Gloss": f"to {w[::-1]}", **cells, **forms} for w, forms in by_lemma.items()
        )
        return write_table(Path(name), list(rows))

    sheet("old.tsv", paradigms(9, 0, PASTS) | {s + "x": noun(s) for s in stems(6, 2)})
    whole = {"dobali": verb("dobali", "ko"), "ravux": noun("ravu"), "lidux": noun("lidu")}
    sheet(
        "new.tsv",
        {"dobali": {"V;PST;1;SG": "dobalikon"}, "ravux": {"N;GEN;SG": "ravuxs"}, "lidux": {}},
    )
    assert "12 columns are the cells" in command("init", "old.tsv").err
    assert "copying" in command("train", "old.yaml", QUICK, "out=run").out
    filled = command("fill", "run", "new.tsv", "--no-marks").out
    assert filled == sheet("whole.tsv", whole).read_text()
    # A column that is new, and the other layout.
    write_table(
        Path("noted.tsv"), [{"Notes": "", "Verb": "dobali", "V;PRS;1;SG": "", "1.V.PRS.PL": ""}]
    )
    assert command("fill", "run", "noted.tsv", "--no-marks").out.endswith(
        "\tdobali\tdobalin\tdobalimme\n"
    )
    Path("long").write_text("ravux\t\tN;NOM;PL\nravux\travuxs\tN;GEN;SG\n")
    assert command("fill", "run", "long", "--no-marks").out.startswith("ravux\travuxk\tN")


@pytest.mark.parametrize(
    ("text", "languages"),
    [
        ("hop\thopped\tV;V.PTCP;PST\nhop\thops\tV;PRS;3;SG\n", "lemma, form, features"),
        (
            "Word,N;SG,N;PL,V;PST,V;PRS\nfox,fox,foxes,,\nhop,,,hopped,hops\n",
            "lemma, form, features",
        ),
        (
            "Category,Attested,Headword\n"
            + "".join(
                f"{c},{s}{e},{s}\n"
                for s in stems(6, 0)
                for c, e in [("1sg.prs", "n"), ("2sg.prs", "t")]
            ),
            "Category, Attested, Headword",
        ),
    ],
)
def test_tiny_tables_and_odd_headers_are_inflections_too(command, text, languages):
    Path("words.txt").write_text(text)
    command("init", "words.txt")
    plan = json.loads(command("train", "words.yaml", "--dry-run", "--json").out)
    assert ", ".join(plan["languages"]) == languages
    assert list(plan["routes"]) in (["lemma+features-form"], ["Headword+Category-Attested"])


def test_a_check_finds_the_one_typing_mistake(hidden_classes):
    rows = rows_of(paradigms(4, 1, PASTS))
    right, rows[13]["form"] = rows[13]["form"], rows[13]["form"].replace("ko", "ka")
    assert [(guess.row, guess.text) for guess in hidden_classes.check(rows)] == [(13, right)]


@pytest.mark.slow
def test_a_doubled_word_is_learned_although_no_model_can_write_it():
    by_lemma = {s: {"N;PL": f"{s}-{s}", "N;SG;PSS1S": s + "ku"} for s in stems(24, 0)}
    run = sigmagraph.train(graph_of(rows_of(by_lemma), model="counts", out="run"))
    assert run.translate([("dobali", "N;PL")], *ENDS) == ["dobali-dobali"]


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.slow
def test_bare_words_help_if_they_have_the_answers_and_do_no_harm_if_only_the_pairs(listed):
    rows, exam = (rows_of(paradigms(18, seed, PASTS))[4::8] for seed in (0, 1))
    rows += rows_of(paradigms(18, 2))[::8]
    graph = graph_of(rows, model="counts", out="run")
    graph["corpora"]["words"] = {"rows": [{"form": r["form"]} for r in rows + exam * listed]}
    outputs = sigmagraph.train(graph).translate(exam, *ENDS)
    right = sum(text == row["form"] for text, row in zip(outputs, exam, strict=True))
    assert all(text.startswith(row["lemma"]) for text, row in zip(outputs, exam, strict=True))
    assert right >= 17 if listed else right < 12


def test_dialects_whose_names_share_a_word_are_no_paradigm(command):
    names = "Standard", "North-East", "North-West", "South-East", "South-West"
    rows = [{name: stem + name[-2] for name in names} for stem in stems(20, 0)]
    assert "5 languages" in command("init", write_table(Path("bai.tsv"), rows)).err
