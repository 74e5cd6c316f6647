"""The examples in the docs, run as they stand."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from openpyxl import Workbook
from toys import cipher_rows, weights_of

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    text = (ROOT / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.slow
def test_the_bottleneck_from_outside_trains(command):
    part, use = blocks("extending.md", "python")
    Path("cosine.py").write_text(part)
    spy = "cosine.Cosine.logits = lambda *_: sys.exit(7)\n"  # so that its use cannot be missed
    spy += "run.translate(['one'], 'english', 'digits')"
    result = subprocess.run(
        [sys.executable, "-c", f"import sys\n{use}{spy}"], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout[:2]) == (7, "['"), result.stderr
    assert all(each.isfinite().all() for each in weights_of("runs/cosine").values())
    assert "unknown bottleneck 'cosine'" in command("evaluate", "runs/cosine").err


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
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    *_, translation, page = (
        subprocess.check_output(line, shell=True, env=os.environ | path, encoding="utf-8")
        for line in blocks("tutorial.md", "sh")
    )
    assert re.fullmatch("[a-f]+\t[1-6 ]+\n", translation) and Path(page.strip()).is_file()


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))]
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", (ROOT / page).read_text(encoding="utf-8")):
        assert ((ROOT / page).parent / target).exists(), target
