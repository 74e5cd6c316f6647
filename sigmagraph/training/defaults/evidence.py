"""What the choices are made from: counts and samples of the training corpora."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from sigmagraph.data.corpus import Corpus
from sigmagraph.nn.models.base import Architecture
from sigmagraph.training.config import Experiment

SAMPLE = 2000  # rows of a corpus that are looked at
FEW = 10  # texts, too few to judge by
FEW_PAIRS = 1000

Pairs = list[tuple[str, str]]


@dataclass(frozen=True)
class Evidence:
    """The training corpora. The `old` languages come from an earlier run."""

    corpora: Sequence[Corpus]
    old: Sequence[str]
    validates: bool  # whether the user has given validation rows

    @cached_property
    def _rows(self) -> list[dict[str, str]]:
        rows = []
        for corpus in self.corpora:
            some = corpus.take(np.arange(0, len(corpus), 1 + len(corpus) // SAMPLE))
            for cells in zip(*some.texts.values(), strict=True):
                rows.append({n: text for n, text in zip(some.texts, cells, strict=True) if text})
        return rows

    def texts(self, name: str, paired: bool = False) -> list[str]:
        """A sample of a language's texts, or of those that stand in some pair."""
        return [row[name] for row in self._rows if name in row and len(row) > paired]

    def pairs(self, source: str, target: str) -> Pairs:
        """A sample of two languages' pairs."""
        return [(row[source], row[target]) for row in self._rows if source in row and target in row]

    @cached_property
    def paired(self) -> Counter[tuple[str, str]]:
        """How many pairs two languages have. Each two are named once."""
        counts = Counter[tuple[str, str]]()
        for corpus in self.corpora:
            filled = {name: corpus.texts[name].filled() for name in sorted(corpus.texts)}
            counts.update(
                {(a, b): int((filled[a] & filled[b]).sum()) for a, b in combinations(filled, 2)}
            )
        return +counts

    @cached_property
    def unpaired(self) -> Counter[str]:
        """How many texts of each language stand alone in their rows."""
        counts = Counter[str]()
        for corpus in self.corpora:
            alone = corpus.filled() == 1
            counts.update({n: int((own.filled() & alone).sum()) for n, own in corpus.texts.items()})
        return +counts

    def count(self, name: str) -> int:
        """How many texts a language has."""
        return sum(int(c.texts[name].filled().sum()) for c in self.corpora if name in c.texts)


def is_plain(experiment: Experiment) -> bool:
    """Whether every edge but frozen teachers is the graph's own model, and learns from scratch."""
    edges = (e for e in experiment.edges.values() if not getattr(e.model, "frozen", False))
    own = any(each.model or each.bottleneck or each.function for each in edges)
    return not own and isinstance(experiment.model, Architecture)


def is_adapted(experiment: Experiment) -> bool:
    """Whether every edge is a pretrained model."""
    return experiment.pretrained.keys() == set(experiment.graph().edges)


def is_grounded(experiment: Experiment, evidence: Evidence) -> bool:
    """Whether pairs or a frozen teacher tie some languages together."""
    return bool(evidence.paired or experiment.teachers)


def reads_together(experiment: Experiment) -> bool:
    """Whether one decoder can attend to several sources."""
    return is_plain(experiment) and experiment.sharing != "edge" and not experiment.freeze
