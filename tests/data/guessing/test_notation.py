"""Tables as people type them give the rows of the clean table, and other tasks stay as they are."""

from pathlib import Path

import pytest
import yaml
from sound_laws import family
from toys import write_table

from sigmagraph.data.loading import CorpusOptions, read_corpus
from sigmagraph.data.text.language import LanguageOptions
from sigmagraph.data.text.learning import learn_languages

SPACED = family(60, 0)
JOINED = [{name: text.replace(" ", "") for name, text in row.items()} for row in SPACED]


def read(rows, **keys):
    [corpus] = read_corpus("main", CorpusOptions(rows=rows, **keys), list(rows[0]))
    return list(corpus.rows())


def plain(rows):
    return [{name: [text] for name, text in row.items() if text} for row in rows]


def typed(rows, change, every=4):
    return [
        row | {"Bajo": change(row["Bajo"])} if n % every == 0 else row for n, row in enumerate(rows)
    ]


@pytest.mark.parametrize("rows", [SPACED, JOINED], ids=["spaced", "joined"])
@pytest.mark.parametrize(
    "written",
    [
        "{} (old)",
        "{}(archaic, rare)",
        "{} 'a kind of fish'",
        "{} “pig”",
        "[{}]",
        "({})",
        "{} [sic]",
        "{} (?)",
        "{}?",
        "/{}/",
    ],
)
def test_remarks_and_brackets_are_no_part_of_a_word(rows, written):
    assert read(typed(rows, written.format)) == plain(rows)


@pytest.mark.parametrize("rows", [SPACED, JOINED], ids=["spaced", "joined"])
@pytest.mark.parametrize("mark", [", ", ",", "; ", " ~ ", "~", " / ", "/", "\n", " (old), "])
def test_several_answers(rows, mark):
    found = read(typed(rows, lambda word: f"{word}{mark}{word[:-1]}ə", 2))
    assert [row["Bajo"] for row in found[::2]] == [
        [r["Bajo"], r["Bajo"][:-1] + "ə"] for r in rows[::2]
    ]


@pytest.mark.parametrize(
    ("rows", "written", "full"),
    [
        (SPACED, "{} ( s )", "{} s"),
        (SPACED, "(s) {}", "s {}"),
        (JOINED, "{}(s)", "{}s"),
        (JOINED, "(faka){}", "faka{}"),
    ],
)
def test_optional_sounds(rows, written, full):
    found = read(typed(rows, written.format))
    assert [row["Bajo"] for row in found[::4]] == [
        [full.format(r["Bajo"]), r["Bajo"]] for r in rows[::4]
    ]


@pytest.mark.parametrize(
    "change",
    [lambda word: word.replace("a", "á/a"), lambda word: word.replace(" ", ""), "{} h/".format],
)
def test_spaced_phones_with_slashes_or_without_their_spaces(change):
    assert read(typed(SPACED, change, 2)) == plain(SPACED)


@pytest.mark.parametrize("mark", ["#", "0", "no entry", "xx", "***", "nd"])
@pytest.mark.parametrize("rows", [SPACED, JOINED], ids=["spaced", "joined"])
def test_any_frequent_mark_is_a_gap(rows, mark, command):
    assert read(marked := typed(rows, lambda _: mark)) == plain(typed(rows, lambda _: ""))
    assert command("init", write_table(Path("words.tsv"), marked)).code == 0
    assert yaml.safe_load(Path("words.yaml").read_text())["corpora"]["main"]["missing"] == [mark]


@pytest.mark.parametrize("rows", [SPACED, JOINED], ids=["spaced", "joined"])
def test_totals_and_rows_of_codes_are_no_words_but_a_name_is(rows):
    blank, name = dict.fromkeys(rows[0], ""), {n: text.capitalize() for n, text in rows[0].items()}
    footer = [
        blank | {"Proto": "Total", "Alto": "12 words", "Bajo": "14 words"},
        blank | {"Proto": "Collected by A. Kim"},
        dict.fromkeys(blank, "60"),
    ]
    model = {n: text + " 747" for n, text in name.items()}
    assert read([*rows, name, model, *footer]) == plain([*rows, name, model])
    codes = dict(zip(blank, "11L21", strict=True))
    assert read([line for row in rows for line in (row, codes)]) == plain(rows)


WORDS = [row["Proto"] for row in JOINED]


@pytest.mark.parametrize(
    "pairs",
    [
        [
            (f"{a}, {b}", f"{a}o, {b}o") if a < b else (a, a + "o")
            for a, b in zip(WORDS, WORDS[::-1], strict=True)
        ],
        [(w, f"{w[:3]}/{w[3:]}" if n % 2 else w) for n, w in enumerate(WORDS)],
        [(w, f"({w[:2]}({w[2:]}))" if n % 2 else w) for n, w in enumerate(WORDS)],
        [(w + "ed", f"{w} (PST)") if n % 2 else (w, w) for n, w in enumerate(WORDS)],
        [(f"the {w} runs", f"run({w})") for w in WORDS],
        [(w, "C(C)" + "C" * (n % 7) if n % 3 else "CO" + "N" * n) for n, w in enumerate(WORDS)],
        [(f"{w} is here, (I think)", f"{w} ist hier, (denke ich)") for w in WORDS],
        [(w, "a b" if n % 2 else "c") for n, w in enumerate(WORDS)],
    ],
    ids=["names", "morphemes", "trees", "analyses", "programs", "molecules", "sentences", "labels"],
)
def test_punctuation_that_is_the_task_stays(pairs):
    rows = [{"x": x, "y": y} for x, y in pairs]
    assert read(rows) == plain(rows)


def test_notation_can_be_turned_off_and_is_reported(caplog):
    rows = typed(JOINED, "{} (old)".format)
    assert read(rows, notation=False) == plain(rows) and "remarks" not in caplog.text
    assert read(rows) != plain(rows) and "15 cells have remarks" in caplog.text


@pytest.mark.parametrize(
    ("texts", "text", "written"),
    [
        (["ɡ aː", "ɡ a:", "g aː"], "g a:", "ɡ aː"),
        (["mata", "tama", "m\u0430t\u0430"], "t\u0430m\u0430", "tama"),  # Cyrillic letters
        (["снiг", "ліс", "він"], "нiж", "ніж"),
        (["борис", "boris", "рак"], "рак", "рак"),
        (["g a m i", "n u p e"], "ga", "g a"),
        (["tʃ a t u", "m i n e"], "matʃa", "m a tʃ a"),
        (["he said it’s so", "it's not", "so it's here"], "it’s so", "it’s so"),
    ],
)
def test_a_language_writes_look_alikes_and_spaces_as_its_training_words_do(texts, text, written):
    [language] = learn_languages({"x": LanguageOptions()}, lambda _: texts).values()
    assert language.written(text) == written


@pytest.mark.parametrize("rows", [SPACED, JOINED], ids=["spaced", "joined"])
def test_columns_are_languages_by_their_cells_and_not_by_their_headers(rows, command):
    english = [row["Proto"].replace(" ", "") for row in family(60, 5)]
    table = [
        {
            "Word": english[n],
            "意味": chr(0x6C34 + n),
            "Speaker": "AB"[n % 2] + "K",
            "Code": f"W{n:03}",
        }
        | {"Standard speech": row["Proto"], "Alto": row["Alto"], "Alto set": "12L"[n % 3]}
        | {"Bajo": row["Bajo"], "Notes": row["Cabo"], "Obs": ["rare", "ask again", "", ""][n % 4]}
        for n, row in enumerate(rows)
    ]
    assert command("init", write_table(Path("words.tsv"), table)).code == 0
    languages = yaml.safe_load(Path("words.yaml").read_text())["languages"]
    assert list(languages) == ["Standard_speech", "Alto", "Bajo", "Notes"]


def test_rare_punctuation_in_a_long_lexicon_is_judged_too():
    rows = [{"x": row["Proto"].replace(" ", ""), "y": row["Bajo"]} for row in family(4100, 3)]
    rows[1], rows[2] = {"x": "km/u", "y": "k m u"}, {"x": "lada (old)", "y": "l a d a"}
    assert [row["x"] for row in read(rows)[1:3]] == [["km/u"], ["lada"]]
