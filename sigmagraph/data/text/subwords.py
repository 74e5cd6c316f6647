"""Subword tokenizers: trained on the graph's own text, or ready-made."""

import json
import logging
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Self

import tokenizers
from pydantic import Field, model_validator
from tokenizers import models, pre_tokenizers, trainers

from sigmagraph.config.options import Amount, Positive, count_of
from sigmagraph.data.text.tokenizers import TOKENIZERS, Tokenizer
from sigmagraph.data.text.vocabulary import UNKNOWN
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)


@lru_cache(32)
def _load(learned: str) -> tokenizers.Tokenizer:
    backend = tokenizers.Tokenizer.from_str(learned)
    backend.encode_special_tokens = True  # `</s>` in a text is text
    backend.no_padding()
    backend.no_truncation()
    return backend


class Subwords(Tokenizer):
    """A tokenizer that the `tokenizers` library runs."""

    learned: str = Field("", repr=False)  # the `tokenizers` library's JSON, set by `fit`

    def inventory(self) -> dict[str, int]:
        return dict(_load(self.learned).get_vocab())


class Trained(Subwords):
    """Subwords learned from the text. They are plain pieces of it, so no marker can clash."""

    size: Positive = 2000

    @abstractmethod
    def untrained(self, texts: int) -> tuple[models.Model, trainers.Trainer]: ...

    def fit(self, texts: Iterable[str]) -> Self:
        model, trainer = self.untrained(len(texts := list(texts)))
        backend = tokenizers.Tokenizer(model)
        # A word with its marks and joiners, a number, or punctuation, with any space before it.
        pieces = r" ?[\p{L}\p{M}\x{200C}\x{200D}]+| ?\p{N}+| ?[^ \p{L}\p{N}]+"
        backend.pre_tokenizer = pre_tokenizers.Split(tokenizers.Regex(pieces), "isolated")
        try:
            backend.train_from_iterator((" " + text for text in texts), trainer)
        except Exception as error:  # the library raises nothing narrower
            raise UserError(
                f"{self.kind} with size {self.size} cannot be trained: {error}"
            ) from None
        learned = json.loads(backend.to_str()) | {"added_tokens": []}
        return self.model_copy(update={"learned": json.dumps(learned)})

    def split(self, text: str) -> list[str]:
        text = " " + text
        return [text[start:end] for start, end in _load(self.learned).encode(text).offsets]

    def join(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).removeprefix(" ")


@TOKENIZERS.add
class BytePairs(Trained):
    """Byte-pair encoding (Sennrich et al. 2016)."""

    kind: str = "bpe"
    min_frequency: Amount = 2  # of two pieces side by side, for them to be merged; or for each text

    def untrained(self, texts: int) -> tuple[models.Model, trainers.Trainer]:
        return models.BPE(unk_token=UNKNOWN), trainers.BpeTrainer(
            vocab_size=self.size,
            min_frequency=count_of(self.min_frequency, texts),
            special_tokens=[UNKNOWN],
            show_progress=False,
        )


@TOKENIZERS.add
class Unigram(Trained):
    """The unigram language model's subwords (Kudo 2018)."""

    kind: str = "unigram"

    def untrained(self, texts: int) -> tuple[models.Model, trainers.Trainer]:
        return models.Unigram(), trainers.UnigramTrainer(
            vocab_size=self.size, unk_token=UNKNOWN, special_tokens=[UNKNOWN], show_progress=False
        )


@TOKENIZERS.add
class HuggingFace(Subwords):
    """A model's tokenizer from the hub, or a `tokenizer.json`. The run keeps its own copy."""

    kind: str = "huggingface"
    name: str | None = None
    file: Path | None = None

    @model_validator(mode="after")
    def _named_once(self) -> Self:
        if bool(self.name) == bool(self.file):
            raise ValueError("give either a model's `name` or the `file` of a tokenizer.json")
        return self

    def fit(self, texts: Iterable[str]) -> Self:
        try:
            if self.file:
                file = self.file / "tokenizer.json" if self.file.is_dir() else self.file
                backend = tokenizers.Tokenizer.from_file(str(file))
            else:
                backend = tokenizers.Tokenizer.from_pretrained(str(self.name))
        except Exception as error:  # the library raises nothing narrower
            raise UserError(
                f"tokenizer {self.name or self.file} cannot be loaded: {error}"
            ) from None
        fitted = self.model_copy(update={"learned": backend.to_str()})
        changed = (text for text in texts if fitted.join(fitted.split(text)).strip() != text)
        if example := next(changed, None):
            log.warning(
                f"tokenizer {self.name or self.file} loses text, so translations cannot be exact: "
                f"{example!r} comes back as {fitted.join(fitted.split(example))!r}"
            )
        return fitted

    def split(self, text: str) -> list[str]:
        backend = _load(self.learned)
        ids = backend.encode(text, add_special_tokens=False).ids
        return [backend.id_to_token(number) or UNKNOWN for number in ids]

    def join(self, tokens: Sequence[str]) -> str:
        decoder = _load(self.learned).decoder
        return str(decoder.decode(list(tokens))) if decoder else " ".join(tokens)
