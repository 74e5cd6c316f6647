import re

import numpy as np

from sigmagraph.data.batches import Batch
from sigmagraph.data.batches.renaming import interchangeable, renamed, renamed_row

NAMES = [f"name{n}" for n in range(40)]


def test_only_rare_tokens_that_are_always_copied_are_interchangeable():
    pairs = [([name, "runs", "."], ["run", name, "."]) for name in NAMES]
    pairs += [([f"verb{n}s", "."], [f"verb{n}", "."]) for n in range(10)]
    pairs.append((["name0", "."], ["somebody", "."]))
    assert interchangeable(pairs) == NAMES[1:]
    assert interchangeable(pairs[30:]) == []  # too few to be a kind of their own


def test_both_sides_get_the_same_new_names():
    batch = Batch([np.array([3, 5, 6, 7, 8, 5])], [np.array([8, 4, 5])])
    new = renamed(batch, [5, 6, 7, 8], 9, np.random.default_rng(0))
    [source], [target] = new.sources, new.targets
    assert sorted(source[1:5]) == [5, 6, 7, 8] != list(source[1:5])
    assert (source[0], source[5], list(target)) == (3, source[1], [source[4], 4, source[1]])


def renamed_words(words, seed):
    texts = [np.array(list(map(ord, word))) for word in words]
    symbols, rng = np.arange(ord("A"), ord("Z")), np.random.default_rng(seed)
    return ["".join(map(chr, text)) for text in renamed_row(texts, symbols, rng)]


def test_a_row_with_a_stem_keeps_its_affixes_and_any_other_its_agreements():
    for seed in range(20):
        paradigm = " ".join(renamed_words(["lachen", "gelacht", "lachte"], seed))
        assert re.fullmatch(r"([A-Z]+(ch|h)?)en ge\1t \1te", paradigm)
        cognates = " ".join(renamed_words(["pata", "fat", "ba"], seed))
        assert re.fullmatch(r"[A-Z]([A-Z])([A-Z])\1 [A-Z]\1\2 [A-Z]\1", cognates)
