"""The examples in the docs, run as they stand."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from toys import weights_of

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


@pytest.mark.parametrize(
    "page", ["README.md", *(f"docs/{p.name}" for p in sorted(ROOT.glob("docs/*.md")))]
)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", (ROOT / page).read_text(encoding="utf-8")):
        assert ((ROOT / page).parent / target).exists(), target
