"""Ways to translate that need no learning, and that any model should beat."""

from collections.abc import Mapping, Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from sigmagraph.data.text.language import Language
from sigmagraph.evaluation.metrics import Outputs, sentence_accuracy
from sigmagraph.graph.budget import spaced
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import Input, cells_of

Row = Mapping[str, str]
Asked = tuple[Sequence[Input], Sequence[list[str]]]

COMPARED = 5_000_000  # pairs of texts, at most, for one route's nearest neighbours


def baselines(
    path: Path, asked: Asked, training: Sequence[Row], languages: Mapping[str, Language]
) -> dict[str, float]:
    """The sentence accuracy of each, on a path's inputs and their references."""
    sources, references = asked
    rows = [dict(cells_of(source, path)) for source in sources]
    outputs = {
        "copying": [copied(source, path, languages) for source in sources],
        "nearest": nearest(rows, training, path.target, languages),
    }
    return {
        name: sentence_accuracy(Outputs(texts, references, languages[path.target])).value()
        for name, texts in outputs.items()
    }


def copied(source: Input, path: Path, languages: Mapping[str, Language]) -> str:
    """The source. Of several it is the one with the fewest edits to the others, but never tags."""
    cells = [text for name, text in cells_of(source, path) if not languages[name].options.bundle]
    if len(cells) < 2:
        return "".join(cells)
    tokens = list(map(languages[path.target].split, cells))
    return cells[int(cdist(tokens, tokens, scorer=Levenshtein.distance).sum(1).argmin())]


def nearest(
    rows: Sequence[Row], training: Sequence[Row], target: str, languages: Mapping[str, Language]
) -> list[str]:
    """For each row, the answer of the training row whose cells are the fewest edits from its own.

    A cell that the training row lacks counts as wholly unlike.
    """
    names = list(dict.fromkeys(name for row in rows for name in row))
    training = [row for row in training if target in row and not row.keys().isdisjoint(names)]
    if not (training := list(spaced(training, max(1, COMPARED // (len(rows) * len(names)))))):
        return [""] * len(rows)
    distances = np.zeros((len(rows), len(training)), "f")
    for name in names:
        asked = [number for number, row in enumerate(rows) if name in row]
        own = [languages[name].split(rows[number][name]) for number in asked]
        others = [languages[name].split(row.get(name, "")) for row in training]
        distances[asked] += cdist(own, others, scorer=Levenshtein.normalized_distance)
    return [training[number][target] for number in distances.argmin(1)]
