"""All that a run translates with: its network, and what it keeps beside that."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import torch

from sigmagraph.data.inflection import Inflection
from sigmagraph.data.io.rows import first_texts
from sigmagraph.edges.counts.edge import CountTables
from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Hop, Path
from sigmagraph.inference.analogy import Paradigms
from sigmagraph.inference.calibration import Calibration
from sigmagraph.inference.lookup import Attested
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.kernel.compiler import kernel, suits_kernel
from sigmagraph.nn.kernel.linear import Linear

Weights = Mapping[str, float]
"""By feature. A candidate's merit is the weighted sum of its features."""


@dataclass(frozen=True)
class System:
    """A network, with rerankers and their counted models, pairs to look up and a calibration.

    What belongs to a hop is kept under its `Path.key`.
    """

    network: Network
    # For the edges that were better before unpaired text: the network as it then was.
    pairs_alone: Mapping[Hop, Network] = field(default_factory=dict)
    rerankers: Mapping[Hop, Weights] = field(default_factory=dict)
    language_models: Mapping[str, NGramModel] = field(default_factory=dict)
    attested: Attested = field(default_factory=Attested)
    calibration: Calibration = field(default_factory=Calibration)
    lexical_models: Mapping[str, LexicalModel] = field(default_factory=dict)
    counts: Mapping[Hop, CountTables] = field(default_factory=dict)  # beside the network's edges
    table: Sequence[Mapping[str, str]] = ()  # rows whose forms are known too, for analogies
    # Where fitting and validating ask for the same rows' candidates, they are kept here.
    shortlists: dict[Hashable, Any] | None = None
    _paradigms: dict[Inflection, Paradigms] = field(default_factory=dict, init=False)

    def network_of(self, leg: Path) -> Network:
        """The network that takes this hop."""
        return self.network if leg.pivots else self.pairs_alone.get(leg.key, self.network)

    @cached_property
    def counted(self) -> Network:
        """The network with the counted edges in the place of its own."""
        return self.network.with_counts(self.counts)

    def paradigms(self, inflection: Inflection) -> Paradigms:
        """Those of the attested rows and of the table."""
        if inflection not in self._paradigms:
            rows, languages = (
                [*first_texts(self.attested.rows), *self.table],
                self.network.languages,
            )
            self._paradigms[inflection] = Paradigms(rows, inflection, languages)
        return self._paradigms[inflection]

    def for_inference(self, device: torch.device) -> "System":
        """The same system, with its networks made ready in place."""
        for network in {self.network, *self.pairs_alone.values()}:
            for_inference(network, device)
        return self


def for_inference(network: Network, device: torch.device) -> Network:
    """The network ready to translate, in double precision on the CPU. Most GPUs are slow at that.

    In single precision, rounding differs with a batch's shape and can flip a close choice.
    The kernel works on each row alone, so the weights that it takes can stay in single precision.
    So do pretrained models, which would take twice the time and the memory.
    """
    network.to(device, torch.float32).eval()
    if device.type != "cpu":
        return network
    uses = [names for hop, names in network.uses.items() if hop not in network.spec.pretrained]
    for name in set[str]().union(*uses):
        for module in network.get_submodule(name).double().modules():
            if isinstance(module, Linear) and suits_kernel(min(module.weight.shape)):
                module.to(torch.float32 if kernel(torch.float32) else torch.float64)
    return network
