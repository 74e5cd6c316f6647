"""The expected loss under SparseMAP's few trees."""

from collections.abc import Sequence
from typing import Annotated

from pydantic import Field
from torch import Tensor

from sigmagraph.decoding.sampling import greedy, roll_out
from sigmagraph.edges.base import Edge
from sigmagraph.edges.structured.top_down import ChartParser, best_first
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson, cost_of
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.chart import inside, whole
from sigmagraph.structure.semirings import MAX, marginals
from sigmagraph.structure.sparsemap import sparsemap


@ESTIMATORS.add
class SparseMap(Estimator):
    """SparseMAP gives few trees any probability, so all can be tried (Niculae et al. 2018)."""

    kind: str = "sparsemap"
    candidates: Annotated[int, Field(gt=1, le=256)] = 8  # trees for each source, at most

    def idle(self) -> dict[str, str]:
        return dict.fromkeys(("prior", "length_cost"), "a hidden language that is not of trees")

    def uses_temperature(self, hops: Sequence[Edge]) -> bool:
        return False

    def across(self, lesson: Lesson) -> tuple[Tensor, list[Symbols]]:
        parser, last = lesson.hops
        assert isinstance(parser, ChartParser)
        scores, words = parser.span_scores(lesson.source), lesson.source.mask.sum(1) - 1

        def best(flat: Tensor) -> Tensor:
            return marginals(lambda x: whole(inside(x.view_as(scores), MAX), words.cpu()), flat)

        # On the CPU, since the active set needs double precision, which not every GPU has.
        solution = sparsemap(scores.flatten(1).cpu(), best, self.candidates)
        spans, chances = (part.to(scores.device) for part in solution)
        rows, places = (chances > 0).nonzero(as_tuple=True)
        source, tables = lesson.source.select(rows), spans[rows, places].view(-1, *scores.shape[1:])
        trees = parser.written(source, roll_out(best_first(source, tables), greedy))
        losses = cost_of(last, trees, lesson.target.select(rows), lesson.smoothing)
        expected = losses.new_zeros(len(words)).index_add(0, rows, chances[rows, places] * losses)
        return expected, [trees.select((places == chances.argmax(1)[rows]).nonzero()[:, 0])]

    def refusal(self, hops: Sequence[Edge]) -> str | None:
        if len(hops) == 2 and isinstance(hops[0], ChartParser):
            return None
        return "it needs scores of spans, so a route of two hops whose first has `model: chart`"
