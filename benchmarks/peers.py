"""The tools that people use today, given the same pairs."""

import os
import re
import subprocess
import sys
import time
import unicodedata
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from benchmarks.tasks import Part

HAS_PHONETISAURUS = find_spec("phonetisaurus") is not None
SPACE = "▁"  # it parts symbols with spaces, so a text's own need a stand-in


def phonetisaurus(pairs: Part, route: str, texts: Sequence[str], folder: Path) -> list[str]:
    """Phonetisaurus, a joint n-gram model, through its own command and with its defaults."""
    return timed_phonetisaurus(pairs, route, texts, folder)[0]


def timed_phonetisaurus(
    pairs: Part, route: str, texts: Sequence[str], folder: Path
) -> tuple[list[str], float]:
    """Its outputs, and the seconds that it took to train."""
    source, target = route.split("-")
    spaced = target == "phones"

    def run(*arguments: str, lines: Sequence[str] = ()) -> str:
        return subprocess.run(
            [sys.executable, "-m", "phonetisaurus", *arguments, "--model", "model.fst"],
            input="".join(line + "\n" for line in lines),
            cwd=folder,
            env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
            capture_output=True,
            encoding="utf-8",
            check=True,
        ).stdout

    words, sounds = [_word(text) for text in pairs.texts[source]], pairs.texts[target]
    sounds = sounds if spaced else [" ".join(_word(text)) for text in sounds]
    lexicon = "".join(f"{word} {sound}\n" for word, sound in zip(words, sounds, strict=True))
    (folder / "lexicon.txt").write_text(lexicon, encoding="utf-8")
    began = time.perf_counter()
    run("train", "lexicon.txt")
    seconds = time.perf_counter() - began
    lines = run("predict", lines=list(dict.fromkeys(map(_word, texts)))).splitlines()
    by_word = {word: rest for word, _, rest in (line.partition(" ") for line in lines)}
    outputs = [by_word.get(_word(text), "") for text in texts]
    if not spaced:
        outputs = [output.replace(" ", "").replace(SPACE, " ") for output in outputs]
    return outputs, seconds


def _word(text: str) -> str:
    # It gives a letter two phones at most, so its users part Hangul's syllables into jamo.
    text = re.sub("[가-힣]+", lambda syllables: unicodedata.normalize("NFD", syllables[0]), text)
    return text.replace(" ", SPACE)
