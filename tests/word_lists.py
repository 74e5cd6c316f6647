"""Word lists of related languages, made by sound changes that the tests know."""

import random
from string import ascii_lowercase

# From the first language to each of the next three. Later ones repeat these.
CHANGES = [{}, {"p": "f"}, {"k": "x", "u": "o"}, {"t": "s", "k": "x", "u": "o"}]


def word_list_config(folder, languages, rows=120, steps=6):
    """A graph of languages named a, b, c and so on, and its table."""
    rng, names = random.Random(0), ascii_lowercase[:languages]
    lines = ["\t".join(names)]
    for _ in range(rows):
        word = [rng.choice(sounds) for sounds in ("ptkmn", "aiu") * 3]
        changes = (CHANGES[n % len(CHANGES)] for n in range(languages))
        lines.append("\t".join(" ".join(each.get(s, s) for s in word) for each in changes))
    (folder / "words.tsv").write_text("\n".join(lines) + "\n")
    return {
        "languages": {name: {} for name in names},
        "corpora": {"main": {"table": "words.tsv"}},
        "train": {"steps": steps, "batch_size": 32},
    }
