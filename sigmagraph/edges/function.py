"""An edge that is a user's function from text to text, such as an interpreter."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from sigmagraph.decoding.sampling import Pick, greedy
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.errors import UserError
from sigmagraph.nn.symbols import Symbols

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FunctionEdge(Edge):
    """A function as an edge. Its score is 0 where it gives the target, else minus infinity."""

    name: str
    function: Callable[..., object] | None  # None where importing it was not allowed
    failures: set[type] = field(default_factory=set)

    learns = differentiable = reads_vectors = False

    def apply(self, *texts: str) -> str:
        """The function's answer. None or an exception is none: a learner proposes much nonsense."""
        if not self.function:
            raise UserError(
                f"this route calls the function {self.name}, and opening a run imports no code. "
                "If you trust that function, add --trust-code (in Python, trust_code=True)."
            )
        try:
            answer = self.function(*texts)
        except Exception as error:
            if type(error) not in self.failures:
                self.failures.add(type(error))
                call = f"{self.name}({', '.join(map(repr, texts))})"
                log.info(f"{call} raised {error!r}; such a call counts as no answer")
            return ""
        return "" if answer is None else self.target.language.written(str(answer))

    def agrees(self, answer: str, *texts: str) -> bool:
        """Whether the function gives this answer for its source, and for a second one."""
        same = self.target.language.options.comparable
        return bool(answer) and same(self.apply(*texts)) == same(answer)

    def generate(
        self, source: Symbols, pick: Pick = greedy, passage: Relaxation | None = None
    ) -> Symbols:
        output = self.target.read(map(self.apply, self.source.write(source)))
        return replace(output, log_prob=self.target.dictionary.weight.new_zeros(len(output.ids)))

    def search(self, source: Symbols, width: int, length_penalty: float = 0) -> Symbols:
        output = self.generate(source).repeat(width)
        first = torch.arange(len(output.ids)) % width == 0
        return replace(output, log_prob=first.to(self.target.dictionary.weight).log())

    def score(self, source: Symbols, target: Symbols) -> Tensor:
        # The source may be generated, so the row's other cell comes with the target.
        given = [self.second.write(target.given)] if self.second and target.given else []
        agreed = list(
            map(self.agrees, self.target.write(target), self.source.write(source), *given)
        )
        return self.target.dictionary.weight.new_tensor(agreed).log()

    def chance(self, source: Symbols, said: Symbols) -> Tensor:
        return self.target.dictionary.weight.new_zeros(len(said.ids))
