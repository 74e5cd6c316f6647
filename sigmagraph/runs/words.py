"""The rows of a word list, which a run keeps for its correspondences."""

from collections.abc import Sequence

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.io.rows import Label
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.systems import PAIRS

WORDS = "words.json"


def save_words(folder: RunFolder, corpora: Sequence[Corpus]) -> None:
    """Write the parallel rows that were given for training, with their labels."""
    given = [c for c in corpora if len(c.texts) > 1 and (c.split == "train" or c.held_out)]
    given += [corpus for corpus in corpora if corpus.split == "unused" and corpus.labels]
    rows = [
        {"concept": label.concept, "cognate_set": label.cognate_set, "words": row}
        for corpus in given
        for label, row in zip(corpus.labels or [Label()] * len(corpus), corpus.rows(), strict=True)
    ]
    folder.write(WORDS, rows, indent=None)


def saved_words(folder: RunFolder) -> list[tuple[Label, dict[str, list[str]]]]:
    """Those rows. A run without them has its pairs to look up, or at least the scored rows."""
    if folder.has(WORDS):
        with folder.reading(WORDS):
            saved = folder.read(WORDS)
            return [
                (Label(row["concept"], row["cognate_set"]), dict(row["words"])) for row in saved
            ]
    with folder.reading(PAIRS):
        rows = list(map(dict, folder.read(PAIRS)["train"])) if folder.has(PAIRS) else []
    rows += [row for split in ("valid", "test") for row in folder.evaluation_set(split).rows]
    return [(Label(), row) for row in rows]
