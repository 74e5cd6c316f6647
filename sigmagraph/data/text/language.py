"""A language's way from text to ids and back."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from sigmagraph.config.options import Count, Options, Positive
from sigmagraph.data.text.bundles import Tags
from sigmagraph.data.text.grammar import Grammar, Rules
from sigmagraph.data.text.normalisation import NormalForm, clean, lower, trimmed
from sigmagraph.data.text.notation import MARKS, Sounds, with_spaces
from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.data.text.tokenizers import TOKENIZERS, AnyTokenizer, Tokenizer
from sigmagraph.data.text.twins import Twins
from sigmagraph.data.text.vocabulary import Vocabulary

FEWEST_SOUNDS = 8  # of a language of spaced phones
NAME = "[A-Za-z][A-Za-z0-9_]*"


Length = Annotated[int, Field(gt=0, le=10_000)]


class Latent(Options):
    """A language that needs no text, since training invents it: rows of numbers, or trees."""

    symbols: Annotated[int, Field(gt=0, le=100_000)] | None = None
    max_length: Length | None = None  # an hmm needs none: it writes a symbol for each token
    trees: str | None = None  # the language whose texts are the leaves

    @model_validator(mode="after")
    def _symbols_or_trees(self) -> Self:
        if bool(self.symbols) == bool(self.trees) or (self.trees and self.max_length):
            raise ValueError("give `symbols` and `max_length`, or else `trees` alone")
        return self


class LanguageOptions(Options):
    """An entry under `languages`."""

    tokenizer: AnyTokenizer | None = None  # by default its vocabulary's, or else `word`
    vocabulary: Annotated[str, Field(pattern=f"^{NAME}$")] | None = None  # by default its own
    bundle: bool = False  # whether its texts are sets of tags, which say what to make of another
    lowercase: bool | Literal["turkish"] = False
    normalize: Literal["auto", "nfc", "nfd", "none"] = "auto"  # auto: as the training text is
    max_length: Length = 256  # tokens
    min_count: Count = 0
    max_vocabulary: Positive | None = None
    tokens: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = []  # kept though unseen
    latent: Latent | None = None
    grammar: Rules | None = None  # that all outputs keep to
    code: Annotated[str, Field(min_length=1)] | None = None  # what a pretrained model calls it

    @model_validator(mode="after")
    def _latent_alone(self) -> Self:
        others = self.model_dump(exclude_defaults=True).keys() - {"latent"}
        if self.latent and others - ({"grammar"} if self.latent.symbols else set()):
            raise ValueError("a latent language has no text, so it takes no other key")
        return self

    def fold(self, text: str) -> str:
        """The text in the letter case that the model sees."""
        return lower(text, self.lowercase == "turkish") if self.lowercase else text

    def comparable(self, text: str) -> str:
        """The form in which texts are compared: folded, composed, and with single spaces.

        Line breaks and the indentation after them stay, since they can change what code means.
        """
        text = self.fold(trimmed(text))
        if self.normalize != "none":
            text = unicodedata.normalize("NFC", text)
        if self.bundle:
            return Tags().join(Tags().split(text))
        return "\n".join(
            line.removesuffix(line.lstrip()) + " ".join(words) if (words := line.split()) else ""
            for line in text.split("\n")
        )


class Reading(NamedTuple):
    """A source text as a model is given it."""

    tokens: list[str]
    unknown: tuple[str, ...] = ()  # those of them that the language does not have
    twins: tuple[tuple[str, str], ...] = ()  # tokens of the text, and what was read in their place


@dataclass(frozen=True)
class Language:
    """A node of the graph: a fitted tokenizer and a vocabulary."""

    options: LanguageOptions
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    longest: int  # tokens in the longest training text that was kept
    form: NormalForm = field(default_factory=NormalForm)
    foreign: Sequence[str] = ()  # tokens that only the others who share its vocabulary have
    single_words: bool = False  # whether its training texts were
    one_line: bool = False  # whether it was trained with line breaks read as spaces
    keeps_dot: bool = False  # whether it was trained with İ lowercased to i and a combining dot

    @property
    def limit(self) -> int:
        """Where generation stops: somewhat past anything seen, as an untrained edge never does."""
        if self.options.latent:
            return self.longest
        return min(self.options.max_length, self.longest + self.longest // 4 + 2)

    @property
    def is_trees(self) -> bool:
        """Whether its texts are trees over another language's."""
        return bool(self.options.latent and self.options.latent.trees)

    @cached_property
    def grammar(self) -> Grammar | None:
        """What may come next in its texts, if the graph file says so."""
        return Grammar(self.options.grammar, self.vocabulary) if self.options.grammar else None

    def written(self, text: str) -> str:
        """A text with its letters spelled, and its sounds parted, as the language has them."""
        text = self.form(clean(text) if self.one_line else trimmed(text))
        if not self.sounds or len(text.split()) != 1:
            return text
        [parted] = with_spaces(text, self.sounds)
        return parted if 2 * len(set(parted.split()) - self.sounds) < len(parted.split()) else text

    @cached_property
    def sounds(self) -> Sounds:
        """Its tokens, if they are spaced phones."""
        tokens = self._twins.known
        spaced = (
            self.tokenizer.kind == "word" and not self.single_words and len(tokens) >= FEWEST_SOUNDS
        )
        return Sounds(tokens if spaced and is_spaced([" ".join(tokens)]) else ())

    @property
    def has_plain_words(self) -> bool:
        """Whether its texts are words, in which training saw no brackets, commas or slashes."""
        signs = " ".join(self._twins.known)
        of_words = self.sounds or (self.tokenizer.kind == "char" and self.longest <= 60)
        return bool(of_words or self.single_words) and not (
            self.options.bundle or MARKS.search(signs)
        )

    def normalised(self, text: str) -> str:
        """A text as the tokenizer is given it."""
        if self.keeps_dot and self.options.lowercase:
            return self.written(text).lower()
        return self.written(self.options.fold(text))

    def split(self, text: str) -> list[str]:
        """A text's tokens."""
        text = self.normalised(text)
        return self.tokenizer.split(text) if text else []

    def join(self, tokens: Sequence[str]) -> str:
        """The text of these tokens."""
        return self.written(self.tokenizer.join(tokens))

    def reading(self, text: str) -> Reading:
        """A source text's tokens, with a twin in the place of each unknown one that has any."""
        tokens, known, read = self.split(text), self._twins.known, dict[str, str]()
        if all(map(known.__contains__, tokens)):
            return Reading(tokens)
        for _ in range(2):  # without its soft hyphen, a word may still need another case
            if not (twins := self._twins.among(tokens)):
                break
            read |= twins
            tokens = self.split(self.join([twins.get(token, token) for token in tokens]))
        unknown = dict.fromkeys(token for token in tokens if token not in known)
        return Reading(tokens, tuple(unknown), tuple(read.items()))

    @cached_property
    def _twins(self) -> Twins:
        foreign = set(self.foreign)
        return Twins([t for t in self.vocabulary.tokens if t not in foreign], self.tokenizer.split)

    def encode(self, text: str) -> list[int]:
        """A text's ids."""
        return self.vocabulary.encode(self.split(text))

    def read(self, text: str) -> list[int]:
        """As many of a text's ids as a model reads."""
        return self.encode(text)[: self.options.max_length]

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids spell."""
        return self.join(self.vocabulary.decode(ids))

    def state_dict(self) -> dict[str, Any]:
        """What a run stores of it."""
        return {
            "tokenizer": self.tokenizer.model_dump(mode="json"),
            "tokens": self.vocabulary.tokens,
            "longest": self.longest,
            "form": self.form.model_dump(),
            "foreign": list(self.foreign),
            "single_words": self.single_words,
            "one_line": self.one_line,
            "keeps_dot": self.keeps_dot,
        }

    @classmethod
    def restore(cls, options: LanguageOptions, state: Mapping[str, Any]) -> "Language":
        """The inverse of `state_dict`."""
        tokenizer = TOKENIZERS.parse(state["tokenizer"])
        return cls(
            options,
            tokenizer,
            Vocabulary(state["tokens"]),
            state["longest"],
            NormalForm.model_validate(state["form"]),
            state["foreign"],
            state["single_words"],
            state["one_line"],
            state["keeps_dot"],
        )
