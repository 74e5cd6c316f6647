"""Everything that a graph file's corpora come to: languages, training ids and exams."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from sigmagraph.data.audit import report_overlap, report_unknown
from sigmagraph.data.batches import Examples, Sequences
from sigmagraph.data.corpus import Corpus, EvaluationSet, Split
from sigmagraph.data.text.language import Language, LanguageOptions, learn_languages
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

MOST_HELD_OUT = 500  # rows of one corpus


@dataclass(frozen=True)
class Dataset:
    languages: dict[str, Language]
    corpora: list[Corpus]
    ids: dict[str, dict[str, Sequences]]  # by training corpus, then by language
    too_long: dict[str, int]  # texts dropped, by training corpus
    unknown_rates: dict[str, dict[str, float]]  # by split, then by language

    @classmethod
    def of(
        cls,
        options: Mapping[str, LanguageOptions],
        corpora: Sequence[Corpus],
        hold_out: float = 0,
        known: Mapping[str, Language] = {},
        frozen: Collection[str] = (),
    ) -> "Dataset":
        if not any(corpus.split == "valid" for corpus in corpora):
            corpora = list(_hold_out(corpora, hold_out))
        training = [corpus for corpus in corpora if corpus.split == "train"]

        def texts(name: str) -> Iterator[str]:
            return chain.from_iterable(c.texts[name] for c in training if name in c.texts)

        for name, each in options.items():
            if each.latent and any(name in corpus.texts for corpus in corpora):
                raise UserError(f"language '{name}' is latent, so no corpus can have text in it")
            if not each.latent and name not in known and not any(texts(name)):
                raise UserError(f"language '{name}' has no text in any training corpus")
        new = learn_languages({n: each for n, each in options.items() if n not in known}, texts)
        languages = {name: known.get(name) or new[name] for name in options}
        ids, too_long = {}, {}
        for corpus in training:
            ids[corpus.name], too_long[corpus.name] = _encode(corpus, languages)
        for name in known:  # it may meet longer texts than it has seen
            longest = max(
                (int(own[name].lengths.max()) for own in ids.values() if name in own), default=0
            )
            if longest > known[name].limit and name in frozen:
                log.warning(
                    f"some {name} texts have {longest} tokens, but {name} is frozen, so "
                    f"translations into it end at {known[name].limit}"
                )
            elif longest > known[name].longest and name not in frozen:
                languages[name] = replace(known[name], longest=longest)
        for name, language in languages.items():
            if not language.longest:
                raise UserError(f"every text of '{name}' exceeds languages.{name}.max_length")
        report_overlap(corpora, languages)
        return cls(languages, list(corpora), ids, too_long, report_unknown(corpora, ids, languages))

    def examples(self, source: str, target: str) -> list[Examples]:
        """The training rows with both languages. For one language, that is all of its text."""
        found = []
        for corpus in self.corpora:
            ids = self.ids.get(corpus.name, {})
            if source in ids and target in ids:
                rows = np.flatnonzero((ids[source].lengths > 0) & (ids[target].lengths > 0))
                if len(rows):
                    examples = ids[source], ids[target], rows.astype(np.int32)
                    found.append(Examples(corpus.name, *examples, corpus.weight))
        return found

    @property
    def supervision_ratio(self) -> float:
        training = [corpus for corpus in self.corpora if corpus.split == "train"]
        return sum(len(each) for each in training if len(each.texts) > 1) / sum(map(len, training))

    @cached_property
    def digests(self) -> dict[str, str]:
        """A checksum of each corpus's text, whatever file it came from."""
        found = {}
        for corpus in self.corpora:
            digest = hashlib.sha256()
            for cell in chain.from_iterable(each.cells() for each in corpus.texts.values()):
                digest.update("\r".join([*cell, "\n"]).encode())
            found[f"corpus '{corpus.name}'"] = digest.hexdigest()
        return found

    def identity(self) -> dict[str, Any]:
        """What another process needs to come to the same ids, and to know that it has."""
        states = {name: language.state_dict() for name, language in self.languages.items()}
        return {"languages": states, "data": self.digests}

    def evaluation_set(self, split: Split) -> EvaluationSet:
        return EvaluationSet.of(corpus for corpus in self.corpora if corpus.split == split)


def _hold_out(corpora: Sequence[Corpus], share: float) -> Iterator[Corpus]:
    """Set pairs aside for validation, or unpaired text if there are no pairs at all."""
    paired = any(corpus.split == "train" and len(corpus.texts) > 1 for corpus in corpora)
    for corpus in corpora:
        count = min(int(len(corpus) * share), MOST_HELD_OUT)
        if corpus.split != "train" or (paired and len(corpus.texts) == 1) or not count:
            yield corpus
            continue
        log.info(
            f"no corpus has `split: valid`, so {count:,} of the {len(corpus):,} rows of "
            f"'{corpus.name}' are held out for validation (train.hold_out=0 keeps them)"
        )
        rows = np.random.default_rng(0).permutation(len(corpus))
        yield corpus.take(np.sort(rows[count:]))
        held = corpus.take(np.sort(rows[:count]))
        yield replace(held, name=f"{corpus.name}.held_out", split="valid")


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
