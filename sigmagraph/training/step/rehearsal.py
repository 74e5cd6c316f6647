"""Having frozen teachers translate their texts in bulk, before the steps ask for them."""

from collections import Counter

import torch

from sigmagraph.edges.base import Relaxation
from sigmagraph.edges.network import Network
from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan
from sigmagraph.progress import announced

BATCH = 128


@torch.inference_mode()
def rehearse(plan: Plan, network: Network, steps: int) -> None:
    """A teacher remembers what it wrote, and large batches of one length take it far less time.

    This is done only where so many steps will draw most of the rows anyway.
    """
    draws, total = Counter[tuple[Hop, Hop]](), sum(route.weight for route in plan.routes)
    for route in plan.routes:
        hop, estimator = (route.walk[0], route.walk[1]), plan.estimators[route.name]
        greedy = isinstance(estimator, BackTranslation) and not estimator.sample
        if greedy and hop in plan.experiment.teachers:
            rows = steps * plan.experiment.train.batch_size * route.weight / total
            draws[hop, route.ends] += round(rows)
    for (hop, ends), count in draws.items():
        if count >= plan.rows(*ends):
            texts = sorted((source for source, _ in plan.pairs(ends, count)), key=len)
            batches = [texts[first : first + BATCH] for first in range(0, len(texts), BATCH)]
            for batch in announced(batches, f"batches translated by {name_of(hop)}"):
                network.edges[hop].generate(Symbols.of(batch, network.device), passage=Relaxation())
