"""Everything that a graph file's corpora come to: languages, training ids and held-out rows."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from sigmagraph.data.batches import Examples, Sequences
from sigmagraph.data.checks.overlap import report_overlap
from sigmagraph.data.checks.shapes import check_grammars, check_trees
from sigmagraph.data.checks.tokens import report_growth, report_unknown
from sigmagraph.data.corpus import Corpus, EvaluationSet, Split
from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.learning import learn_languages
from sigmagraph.data.text.normalisation import clean
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Dataset:
    """The corpora of a graph, with the languages that were learned from them."""

    languages: dict[str, Language]
    corpora: list[Corpus]
    ids: dict[str, dict[str, Sequences]]  # by training corpus, then language; a row an answer
    too_long: dict[str, int]  # texts dropped, by training corpus
    unknown_rates: dict[str, dict[str, float]]  # by split, then by language

    @classmethod
    def of(
        cls,
        options: Mapping[str, LanguageOptions],
        corpora: Sequence[Corpus],
        fixed: Mapping[str, Language] = {},
        earlier: Mapping[str, Language] = {},
        refit: bool = False,
        given: Collection[str] = (),
    ) -> "Dataset":
        """Learn the languages and encode the training text.

        The `fixed` languages stay as they are, and the `earlier` ones gain the new tokens. With
        `refit`, the held-out rows count as training text too. Edges read the `given` languages
        as second sources.
        """
        training = [
            c.spelled_out() for c in corpora if c.split == "train" or (refit and c.held_out)
        ]

        def texts(name: str) -> Iterator[str]:
            return chain.from_iterable(c.texts[name] for c in training if name in c.texts)

        for name, settings in options.items():
            latent = settings.latent
            if latent and latent.symbols and any(name in c.texts for c in training):
                raise UserError(
                    f"language '{name}' is latent, so no corpus can have text in it, "
                    "but for labels to score against in one with `split: test` or `valid`"
                )
            if not (latent or settings.grammar or name in {**fixed, **earlier} or any(texts(name))):
                raise UserError(f"language '{name}' has no text in any training corpus")
        new = learn_languages({n: options[n] for n in options if n not in fixed}, texts, earlier)
        languages = {name: fixed.get(name) or new[name] for name in options}
        ids, too_long = {}, {}
        for corpus in training:
            ids[corpus.name], too_long[corpus.name] = _encode(corpus, languages)
        report_growth(earlier, languages, ids)
        for name, language in languages.items():
            if not language.longest:
                raise UserError(
                    f"every text of '{name}' exceeds languages.{name}.max_length, which is "
                    f"{language.options.max_length:,} tokens. Each line of a file is one text."
                )
        check_grammars(ids, languages)
        check_trees(corpora, languages)
        report_overlap(corpora, languages, given)
        return cls(languages, list(corpora), ids, too_long, report_unknown(corpora, ids, languages))

    def examples(self, source: str, target: str, held_out: bool = False) -> list[Examples]:
        """The training rows with both languages. For one language, that is all of its text."""
        by_corpus = []
        for corpus in self.corpora:
            ids = self.ids.get(corpus.name, {})
            if source in ids and target in ids and (held_out or not corpus.held_out):
                rows = np.flatnonzero((ids[source].lengths > 0) & (ids[target].lengths > 0))
                if len(rows):
                    examples = ids[source], ids[target], rows.astype(np.int32)
                    by_corpus.append(Examples(corpus.name, *examples, corpus.weight))
        return by_corpus

    def explained(self, source: str, hidden: str, held_out: bool = False) -> list[Examples]:
        """All of a language's text, with the hidden language's where a row has it."""
        return [
            replace(
                examples,
                target=self.ids[examples.corpus].get(hidden)
                or Sequences([()] * len(examples.source.lengths), 0),
            )
            for examples in self.examples(source, source, held_out)
        ]

    def tables(self, held_out: bool = False) -> list[tuple[float, dict[str, Sequences]]]:
        """The training corpora of two or more languages, each with its weight."""
        return [
            (corpus.weight, self.ids[corpus.name])
            for corpus in self.corpora
            if corpus.split == "train" or (held_out and corpus.held_out)
            if len(corpus.texts) > 1
        ]

    @cached_property
    def gaps(self) -> set[tuple[str, str]]:
        """Each (a, b) where a row of such a corpus has a, and lacks b."""
        gaps = set()
        for _, ids in self.tables():
            filled = np.stack([texts.lengths > 0 for texts in ids.values()]).astype(np.float32)
            for name, together, cells in zip(ids, filled @ filled.T, filled.sum(1), strict=True):
                always = {other for other, n in zip(ids, together, strict=True) if n == cells}
                gaps |= {(name, other) for other in self.languages.keys() - always if cells}
        return gaps

    @property
    def supervision_ratio(self) -> float:
        """The share of the training rows that are parallel."""
        training = [corpus for corpus in self.corpora if corpus.split == "train"]
        return sum(len(c) for c in training if len(c.texts) > 1) / sum(map(len, training))

    @cached_property
    def digests(self) -> dict[str, str]:
        """A checksum of each corpus's text, whatever file it came from."""
        digests = {}
        for corpus in self.corpora:
            digest = hashlib.sha256()
            for cell in chain.from_iterable(texts.cells() for texts in corpus.texts.values()):
                digest.update("\r".join([*map(clean, cell), "\n"]).encode())
            digests[f"corpus '{corpus.name}'"] = digest.hexdigest()
        return digests

    def identity(self) -> dict[str, Any]:
        """What another process needs to come to the same ids, and to know that it has."""
        states = {name: language.state_dict() for name, language in self.languages.items()}
        return {"languages": states, "data": self.digests}

    def evaluation_set(self, split: Split) -> EvaluationSet:
        """The rows of all the corpora of a split."""
        return EvaluationSet.of(corpus for corpus in self.corpora if corpus.split == split)


def _encode(corpus: Corpus, languages: Mapping[str, Language]) -> tuple[dict[str, Sequences], int]:
    """Ids by language, and how many texts were left out as too long."""
    ids, total = {}, 0
    for name, texts in corpus.texts.items():
        language = languages[name]
        most = language.options.max_length
        rows = (row if len(row) <= most else [] for row in map(language.encode, texts))
        ids[name] = Sequences(rows, len(language.vocabulary))
        if dropped := int((texts.filled() & (ids[name].lengths == 0)).sum()):
            total += dropped
            log.warning(
                f"corpus '{corpus.name}': dropped {dropped:,} of {len(corpus):,} {name} texts as "
                f"too long, over {most} tokens (languages.{name}.max_length)"
            )
    return ids, total
