"""The one loss function: generate through every hop but the last, and score that one."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

import torch
from pydantic import BeforeValidator, NonNegativeFloat, SerializeAsAny
from torch import Tensor, nn

from sigmagraph.config.options import Part, Registry
from sigmagraph.edges.base import Edge
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.symbols import Symbols


@dataclass(frozen=True)
class Lesson:
    """A training batch on a route: what an estimator is given."""

    hops: Sequence[Edge]
    source: Symbols
    target: Symbols
    smoothing: float = 0.0
    progress: float = 1.0  # of training, from 0 to 1
    priors: Mapping[int, NGramModel] = field(default_factory=dict)  # by the hop that it judges
    memory: nn.Module | None = None  # what the estimator asked to keep for this route
    teachers: Sequence[Edge] = ()  # the hops with their weights' moving averages
    lexical: LexicalModel | None = None  # from the hidden text to the row, if that is the target


class Loss(NamedTuple):
    """A batch's loss, and the hidden texts behind it."""

    total: Tensor  # summed over rows and positions
    tokens: int  # target symbols, EOS included
    hidden: Sequence[Symbols] = ()  # what each generated hop wrote, a row for each source


class Estimator(Part):
    """A gradient estimator: how learning crosses the generated hops of a route."""

    # Reconstruction alone rewards any code, however private. These weigh against that.
    prior: NonNegativeFloat = 0.0  # of a language model of the hidden language
    length_cost: NonNegativeFloat = 0.0  # of each hidden symbol

    @property
    def needs_prior(self) -> bool:
        """Whether the hidden languages need language models."""
        return bool(self.prior)

    @property
    def needs_lexical(self) -> bool:
        """Whether the hidden language of a row needs a lexical model."""
        return False

    def uses_temperature(self, hops: Sequence[Edge]) -> bool:
        """Whether more than each position's likeliest symbol matters on this route."""
        return True

    def loss(self, lesson: Lesson) -> Loss:
        """The loss of a route of any length."""
        if len(lesson.hops) > 1:
            losses, hidden = self.across(lesson)
        else:
            losses, hidden = lesson.hops[0].loss(lesson.source, lesson.target, lesson.smoothing), []
        return Loss(losses.sum(), int(lesson.target.joined().mask.sum()), hidden)

    @abstractmethod
    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        """For a route of several hops: each row's loss, and the hidden sequences."""

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        """The reason why this cannot train a route of several hops, if it cannot."""
        return None

    def memory(self) -> nn.Module | None:
        """State to keep for a route from step to step. Its parameters are trained."""
        return None

    def merit(self, lesson: Lesson, hidden: Sequence[Symbols]) -> Tensor:
        """[rows]: what the prior and the length cost add to hidden sequences' log-probability."""
        merit = -self.length_cost * torch.stack([output.mask.sum(1) - 1 for output in hidden]).sum(
            0
        )
        for hop, prior in lesson.priors.items() if self.prior else ():
            merit = merit + self.prior * prior.log_probs(hidden[hop]).sum(1)
        return merit


ESTIMATORS = Registry[Estimator]("estimator", default="back_translation")
AnyEstimator = Annotated[SerializeAsAny[Estimator], BeforeValidator(ESTIMATORS.parse)]

NO_GRADIENT = "a function gives no gradient, only a reward; use `marginal` or `reinforce`"


def cost_of(last: Edge, hidden: Symbols, target: Symbols, smoothing: float) -> Tensor:
    """[rows]: the last hop's loss, or for a function whether its answer is wrong."""
    if last.learns:
        return last.loss(hidden, target, smoothing)
    return 1 - last.score(hidden, target).exp()


def inexact(hops: Sequence[Edge]) -> str | None:
    """The refusal of an estimator that needs true log-probabilities, if some edge has none."""
    if all(edge.exact for edge in hops):
        return None
    return (
        "it needs exact likelihoods, which neither a sparse bottleneck gives "
        "nor a pretrained edge into a language with another tokenizer"
    )
