"""The examples in the docs, run as they stand."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from inflections import paradigms, rows_of, unimorph
from openpyxl import Workbook, load_workbook
from toys import SOURCES, cipher_rows, cognate_rows, weights_of, write_table

from sigmagraph import parts
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.tokenizers import Characters
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.edges.network import Network
from sigmagraph.edges.spec import GraphSpec
from sigmagraph.experiment.job import Job
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.step.trainer import Trainer

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def shell(line):
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.check_output(line, shell=True, env=os.environ | path, encoding="utf-8")


@pytest.mark.slow
def test_the_parts_from_outside_train_from_the_command_line(command):
    Path("my_parts.py").write_text("\n".join(blocks("extending.md", "python")))
    shell(*blocks("extending.md", "sh"))
    assert all(each.isfinite().all() for each in weights_of("runs/mine").values())
    assert "import your plug-in (my_parts)" in command("evaluate", "runs/mine").err
    assert "english-digits" in shell("sigmagraph evaluate runs/mine --trust-code --split valid")


def test_the_example_estimator_teaches_the_first_hop_of_the_example_model(monkeypatch):
    for registry in parts.MODELS, parts.ESTIMATORS, parts.BOTTLENECKS:
        monkeypatch.setattr(registry, "_parts", dict(registry._parts))
    exec("\n".join(blocks("extending.md", "python")), {})
    spec = GraphSpec(languages={"x": {}, "z": {}}, model="bag", bottleneck="cosine")
    languages = {
        n: Language(e, Characters(), Vocabulary("abcd"), 4) for n, e in spec.languages.items()
    }
    there, back = Network(spec, languages).double().along(tuple("xzx"))
    source = Symbols.of(SOURCES)
    parts.ESTIMATORS.parse("sampled").loss(
        parts.Lesson([there, back], source, source)
    ).total.backward()
    assert there.encoder.layer.weight.grad.abs().sum() > 0
    found = there.search(source, 1)
    torch.testing.assert_close(found.log_prob, there.score(source, found))


def test_the_example_parser_starts_with_balanced_trees(monkeypatch):
    for registry in parts.MODELS, parts.ESTIMATORS, parts.BOTTLENECKS:
        monkeypatch.setattr(registry, "_parts", dict(registry._parts))
    exec("\n".join(blocks("extending.md", "python")), {})
    changes = ["model=balanced", "model.cost=5", "corpora.main.source.count=1800"]
    trainer = Trainer(Job.of("listops", [*changes, "train.batch_size=2"]).plan())
    assert torch.tensor(trainer.step().loss).isfinite()
    parser = trainer.network.edges["expression", "tree"]
    assert parser.target.write(parser.generate(parser.source.read(["1 2 3 4"]))) == [
        "( ( 1 2 ) ( 3 4 ) )"
    ]


def tutorial_methods():
    page = (ROOT / "docs" / "hidden-structure.md").read_text(encoding="utf-8")
    return re.findall(
        r"^\| [^|]+ \| \[?`(\w+)`\S* \| `?([^|`]*)`? ?\|$", page.split("## ")[1], re.M
    )


@pytest.mark.slow
@pytest.mark.parametrize(("graph", "changes"), tutorial_methods())
def test_each_of_the_tutorial_s_methods_takes_steps(graph, changes, caplog):
    fewer = ["corpora.main.source.count=1800"] * graph.startswith(("listops", "grammar"))
    changes = [*shlex.split(changes), *fewer, "train.steps=6", "train.batch_size=2"]
    trainer = Trainer(Job.of(graph, changes).plan())
    assert all(torch.tensor(trainer.step().loss).isfinite() for _ in range(6))
    assert "no effect" not in caplog.text and len(tutorial_methods()) > 20


def test_the_python_example_runs():
    exec(*blocks("python.md", "python"), names := {})
    assert names["run"].graph.edges["english", "digits"]["rows"] == 3


@pytest.mark.slow
def test_the_word_list_tutorial_ends_with_a_filled_sheet():
    rows, book = cognate_rows(120), Workbook()
    book.active.append(["Concept", *rows[0]])
    for number, row in enumerate(rows):
        book.active.append(
            [
                f"thing {number}",
                *("?" if (number + n) % 9 == 0 else text for n, text in enumerate(row.values())),
            ]
        )
    book.save("words.xlsx")
    for line in blocks("word-lists.md", "sh"):
        shell(line)
    filled = [list(row[1:]) for row in load_workbook("filled.xlsx").active.values][1:]
    assert sum(found == list(row.values()) for found, row in zip(filled, rows, strict=True)) > 105


@pytest.mark.slow
def test_the_page_on_inflection_ends_with_filled_paradigms():
    rows = rows_of(paradigms(12, 0, ("si", "ko")))
    gaps = [row | {"form": row["form"] * (n % 7 > 0)} for n, row in enumerate(rows)]
    Path("verbs").write_text(unimorph(gaps))
    *_, translation, asked = map(shell, blocks("inflection.md", "sh"))
    forms = [line.split("\t")[1] for line in Path("filled").read_text().splitlines()]
    assert forms == [row["form"] for row in rows]
    assert translation.startswith("jump") and asked.count("line ") == 5


@pytest.mark.slow
def test_the_page_on_reconstruction_goes_from_a_few_ancestors_to_all():
    rows = [{"Latin": row.pop("North"), **row} for row in cognate_rows(240)]
    write_table("sets.tsv", [*rows[:50], *(row | {"Latin": "?"} for row in rows[50:])])
    for line in blocks("reconstruction.md", "sh"):
        shell(line)
    filled = [row[0] for row in load_workbook("filled.xlsx").active.values][51:]
    assert sum(found == row["Latin"] for found, row in zip(filled, rows[50:], strict=True)) > 180


@pytest.mark.slow
def test_the_tutorial_goes_from_a_spreadsheet_to_a_pivot_translation():
    rows, book = cipher_rows(400), Workbook()
    book.active.append(["Name", "Russian", "Japanese"])
    for number, row in enumerate(rows[:100]):
        book.active.append(
            [row["latin"], *([row["greek"], None] if number % 2 else [None, row["digits"]])]
        )
    book.save("names.xlsx")
    for name, column in {"latin": "latin", "russian": "greek", "japanese": "digits"}.items():
        Path(f"{name}.txt").write_text(
            "\n".join(row[column] for row in rows[100:]), encoding="utf-8"
        )
    Path("names.yaml").write_text(blocks("tutorial.md", "yaml")[0] + "train: {steps: 100}")
    *_, translation, page = map(shell, blocks("tutorial.md", "sh"))
    assert re.fullmatch("[a-f]+\t[1-6 ]+\n", translation) and Path(page.strip()).is_file()


@pytest.mark.slow
def test_the_page_on_pretrained_models_ends_with_a_translation():
    rows = [f"I see {n} dogs.\tIch sehe {n} Hunde." for n in range(2, 22)]
    Path("pairs.tsv").write_text("\n".join(["english\tgerman", *rows]))
    Path("german.txt").write_text("Zwei Hunde laufen.\nDas Haus ist alt.\n")
    Path("english.txt").write_text("Two dogs run.\nThe house is old.\n")
    adapting, teaching = blocks("pretrained.md", "yaml")
    Path("adapt.yaml").write_text(adapting + "train: {steps: 3, batch_size: 2}")
    assert "Hunde" in shell(blocks("pretrained.md", "sh")[1]).splitlines()[-1]
    Path("teach.yaml").write_text(teaching)
    assert "english-german-english" in shell("sigmagraph train teach.yaml --dry-run")


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))]
)
def test_links_lead_somewhere(page):
    text = (ROOT / page).read_text(encoding="utf-8")
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = (ROOT / page).parent / name if name else ROOT / page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
