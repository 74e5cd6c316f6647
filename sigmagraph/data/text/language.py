"""A language's way from text to ids and back, and how it is learned from training text."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from sigmagraph.config.options import Count, Options, Positive
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.tokenizers import TOKENIZERS, AnyTokenizer, Tokenizer, Words
from sigmagraph.data.text.vocabulary import Vocabulary

NAME = "[A-Za-z][A-Za-z0-9_]*"


Length = Annotated[int, Field(gt=0, le=10_000)]


class Latent(Options):
    """A language with no text, which the cycles through it invent. It is written as numbers."""

    symbols: Annotated[int, Field(gt=0, le=100_000)]
    max_length: Length


class LanguageOptions(Options):
    """An entry under `languages`."""

    tokenizer: AnyTokenizer | None = None  # by default its vocabulary's, or else `word`
    vocabulary: Annotated[str, Field(pattern=f"^{NAME}$")] | None = None  # by default its own
    lowercase: bool = False
    max_length: Length = 256  # tokens
    min_count: Count = 0
    max_vocabulary: Positive | None = None
    tokens: list[Annotated[str, Field(coerce_numbers_to_str=True)]] = []  # kept though unseen
    latent: Latent | None = None

    @model_validator(mode="after")
    def _latent_alone(self) -> Self:
        if self.latent and self.model_dump(exclude_defaults=True).keys() != {"latent"}:
            raise ValueError("a latent language has no text, so it takes no other key")
        return self

    def fold(self, text: str) -> str:
        """The text in the letter case that the model sees."""
        return text.lower() if self.lowercase else text

    def comparable(self, text: str) -> str:
        """The form in which texts are compared: folded, and with single spaces."""
        return " ".join(self.fold(text).split())


@dataclass(frozen=True)
class Language:
    """A node of the graph: a fitted tokenizer and a vocabulary."""

    options: LanguageOptions
    tokenizer: Tokenizer
    vocabulary: Vocabulary
    longest: int  # tokens in the longest training text that was kept

    @property
    def limit(self) -> int:
        """Where generation stops: somewhat past anything seen, as an untrained edge never does."""
        if self.options.latent:
            return self.options.latent.max_length
        return min(self.options.max_length, self.longest + self.longest // 4 + 2)

    def split(self, text: str) -> list[str]:
        """A text's tokens."""
        text = self.options.fold(clean(text))
        return self.tokenizer.split(text) if text else []

    def encode(self, text: str) -> list[int]:
        """A text's ids."""
        return self.vocabulary.encode(self.split(text))

    def read(self, text: str) -> list[int]:
        """As many of a text's ids as a model reads."""
        return self.encode(text)[: self.options.max_length]

    def decode(self, ids: Iterable[int]) -> str:
        """The text that these ids spell."""
        return clean(self.tokenizer.join(self.vocabulary.decode(ids)))

    def state_dict(self) -> dict[str, Any]:
        """What a run stores of it."""
        return {
            "tokenizer": self.tokenizer.model_dump(mode="json"),
            "tokens": self.vocabulary.tokens,
            "longest": self.longest,
        }

    @classmethod
    def restore(cls, options: LanguageOptions, state: Mapping[str, Any]) -> "Language":
        """The inverse of `state_dict`."""
        tokenizer = TOKENIZERS.parse(state["tokenizer"])
        return cls(options, tokenizer, Vocabulary(state["tokens"]), state["longest"])


def learn_languages(
    options: Mapping[str, LanguageOptions],
    texts: Callable[[str], Iterable[str]],
    earlier: Mapping[str, Language] = {},
) -> dict[str, Language]:
    """Fit tokenizers and vocabularies. `texts` gives a language's training text, at each call.

    An `earlier` language keeps its tokenizer and its ids, and new tokens are numbered after those.
    """
    groups: dict[str, dict[str, LanguageOptions]] = {}
    learned: dict[str, Language] = {}
    for name, each in options.items():
        if each.latent:
            symbols = Vocabulary(map(str, range(each.latent.symbols)))
            learned[name] = Language(each, Words(), symbols, each.latent.max_length)
        else:
            groups.setdefault(each.vocabulary or name, {})[name] = each
    for group in groups.values():
        learned |= _learn_together(group, texts, {n: earlier[n] for n in group if n in earlier})
    return {name: learned[name] for name in options}


def _learn_together(
    group: Mapping[str, LanguageOptions],
    texts: Callable[[str], Iterable[str]],
    earlier: Mapping[str, Language],
) -> dict[str, Language]:
    """Languages with one vocabulary. Those that ask for the same tokenizer train it jointly."""

    def folded(name: str) -> Iterator[str]:
        return map(group[name].fold, filter(None, texts(name)))

    default = next((each.tokenizer for each in group.values() if each.tokenizer), Words())
    asked = {name: each.tokenizer or default for name, each in group.items()}
    kept = {asked[name]: language.tokenizer for name, language in earlier.items()}
    fitted = {
        tokenizer: kept.get(tokenizer)
        or tokenizer.fit(chain.from_iterable(folded(n) for n in group if asked[n] == tokenizer))
        for tokenizer in dict.fromkeys(asked.values())
    }
    counts = Counter({token: 0 for each in fitted.values() for token in each.inventory()})
    longest = {name: earlier[name].longest if name in earlier else 0 for name in group}
    for name, each in group.items():
        for tokens in map(fitted[asked[name]].split, folded(name)):
            if len(tokens) <= each.max_length:
                counts.update(tokens)
                longest[name] = max(longest[name], len(tokens))
    rarest = max(each.min_count for each in group.values())
    most = min(
        (each.max_vocabulary for each in group.values() if each.max_vocabulary), default=None
    )
    common = sorted((t for t in counts if counts[t] >= rarest), key=lambda t: (-counts[t], t))
    old = next((language.vocabulary.tokens for language in earlier.values()), [])
    seen = list(dict.fromkeys(old + common))[: most and max(most, len(old))]
    vocabulary = Vocabulary(dict.fromkeys(chain(seen, *(e.tokens for e in group.values()))))
    return {n: Language(group[n], fitted[asked[n]], vocabulary, longest[n]) for n in group}
