"""Which of a graph's languages are the lemmas, the forms and the tags of an inflection."""

from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.bundles import lemma_first

SAMPLE = 2000  # rows


class Inflection(NamedTuple):
    """Two languages of words, and the bundles of tags that lead from one to the other."""

    lemma: str
    bundles: tuple[str, ...]
    form: str

    @classmethod
    def of(
        cls, bundles: Sequence[str], languages: Sequence[str], corpora: Sequence[Corpus]
    ) -> "Inflection | None":
        """That of a graph whose other languages are two, if some training corpus has them all."""
        words = [name for name in languages if name not in bundles]
        for corpus in corpora if bundles and len(words) == 2 else ():
            if corpus.split == "train" and corpus.texts.keys() >= set(languages):
                texts = (list(islice(filter(None, corpus.texts[name]), SAMPLE)) for name in words)
                lemma, form = words if lemma_first(*texts) else words[::-1]
                return cls(lemma, tuple(bundles), form)
        return None

    @classmethod
    def read(cls, bundles: Sequence[str], sources: Sequence[str], form: str) -> "Inflection | None":
        """That of a hop, if it reads one word and some bundles."""
        words = [name for name in sources if name not in bundles]
        return cls(words[0], tuple(bundles), form) if len(words) == 1 < len(sources) else None

    @property
    def route(self) -> str:
        """As a graph file names it."""
        return f"{'+'.join([self.lemma, *self.bundles])}-{self.form}"
