"""What goes into a translation, and what comes out."""

import math
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

from pydantic import Field, PositiveFloat, model_validator

from sigmagraph.config.options import Count, Options, Positive
from sigmagraph.graph.paths import Path
from sigmagraph.inference.flags import Flags

Cells = tuple[tuple[str, str], ...]
"""Languages, each with its text."""

Input = str | Cells
"""A text, or for several sources those of their cells that are not empty."""


def cells_of(text: Input, path: Path) -> Cells:
    """An input to a path, with its languages."""
    return ((path.sources[0], text),) if isinstance(text, str) else text


class Decoding(Options):
    """How to search. The default is greedy, but for what validation has found better."""

    beam: Annotated[int, Field(gt=0, le=1000)] = 1
    length_penalty: Annotated[float, Field(ge=0, le=10)] = 1.0
    samples: Annotated[int, Field(ge=0, le=100_000)] = 0  # draw these instead of searching
    temperature: PositiveFloat = 1.0
    top_k: Positive | None = None
    seed: Count = 0
    batch_size: Positive = 128  # at most
    by_word: bool | None = None  # by default where the source was trained on single words
    allow_unknown: bool = False  # whether the unknown token may be written
    rerank: bool = True  # where the run has weights for it, and `length_penalty` is 1
    lookup: bool = True  # whether a source that a training pair has gets that pair's answer

    @model_validator(mode="after")
    def _search_or_sample(self) -> Self:
        if self.samples and self.beam > 1:
            raise ValueError("choose a beam or samples, not both")
        return self


GREEDY = Decoding()


@dataclass(frozen=True)
class Hypothesis:
    """One translation of a line, with its scores. On its way, it is in a pivot's language."""

    text: str
    log_prob: float = 0.0  # the models' own, summed over the carried ways of reaching this text
    score: float = 0.0  # ranks them: log_prob / length ** length_penalty, or the reranker's
    intermediate: tuple[str, ...] = ()  # the pivots' texts on the likeliest of those ways
    flags: Flags = field(default_factory=Flags)  # why it deserves a second look
    looked_up: bool = False  # whether a training pair gave it, or a word or a pivot's text of it
    probability: float = 1.0  # of being exactly right
    length: int = field(default=1, repr=False)  # in symbols, with EOS, for the length penalty
    bonus: float = field(default=0.0, repr=False)  # what reranking and lookup add to `log_prob`

    @classmethod
    def written(cls, text: str, symbols: int, log_prob: float, flags: Flags) -> "Hypothesis":
        """What an edge wrote."""
        return cls(text, log_prob, flags=flags, probability=math.exp(log_prob), length=symbols + 1)

    def translated_as(self, output: "Hypothesis") -> "Hypothesis":
        """What the next hop made of this text."""
        return self._and(output, output.text, (*self.intermediate, self.text), output.length)

    def followed_by(self, part: "Hypothesis") -> "Hypothesis":
        """This, and then the translation of the next part of its line."""
        texts = zip((*self.intermediate, self.text), (*part.intermediate, part.text), strict=True)
        *pivots, text = (" ".join(pair).strip() for pair in texts)
        return self._and(part, text, tuple(pivots), self.length + part.length)

    def _and(
        self, other: "Hypothesis", text: str, intermediate: tuple[str, ...], length: int
    ) -> "Hypothesis":
        return Hypothesis(
            text,
            self.log_prob + other.log_prob,
            intermediate=intermediate,
            flags=self.flags | other.flags,
            looked_up=self.looked_up or other.looked_up,
            probability=self.probability * other.probability,
            length=length,
            bonus=self.bonus + other.bonus,
        )

    def record(self) -> dict[str, Any]:
        """As `translate --json` and a served model give it, with the flags that are set."""
        return {
            "translation": self.text,
            "intermediate": list(self.intermediate),
            "probability": round(self.probability, 6),
            "log_prob": round(self.log_prob, 6),
            "score": round(self.score, 6),
            **self.flags.raised(),
            **({"looked_up": True} if self.looked_up else {}),
        }


BLANK = Hypothesis("")  # for a row none of whose cells leads to the target

Beam = list[Hypothesis]
"""A line's hypotheses, the best first, or its samples."""
