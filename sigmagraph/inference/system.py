"""All that a run translates with: its network, and what it keeps beside that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Hop
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.lookup import Attested
from sigmagraph.inference.reranking import Weights, candidates, features, reranked
from sigmagraph.inference.text_edge import Input, Output
from sigmagraph.inference.translator import GREEDY, Decoding, Translator, for_inference
from sigmagraph.lm.ngram import NGramModel


@dataclass(frozen=True)
class System:
    """A network, with language models, rerankers and pairs to look up."""

    network: Network
    # For the edges that were better before unpaired text: the network as it then was.
    pairs_alone: Mapping[Hop, Network] = field(default_factory=dict)
    rerankers: Mapping[Hop, Weights] = field(default_factory=dict)
    language_models: Mapping[str, NGramModel] = field(default_factory=dict)
    attested: Attested = field(default_factory=Attested)

    def translator(self, decoding: Decoding = GREEDY) -> Translator:
        """A translator that uses all of it."""
        return _Translator(self, decoding)

    def for_inference(self, device: torch.device) -> "System":
        """The same system, with its networks made ready in place."""
        for network in {self.network, *self.pairs_alone.values()}:
            for_inference(network, device)
        return self


class _Translator(Translator):
    def __init__(self, system: System, decoding: Decoding) -> None:
        super().__init__(system.network, decoding)
        self._system = system

    def _network_of(self, hop: Hop) -> Network:
        return self._system.pairs_alone.get(hop, self.network)

    def outputs(
        self, hop: Hop, texts: Sequence[Input], generators: Sequence[np.random.Generator] = ()
    ) -> list[list[Output]]:
        system, decoding, network = self._system, self.decoding, self._network_of(hop)
        if generators or not texts or hop not in network.edges or not network.edges[hop].learns:
            return super().outputs(hop, texts, generators)
        if decoding.rerank and decoding.length_penalty == 1 and hop in system.rerankers:
            weights, model = system.rerankers[hop], system.language_models.get(hop[1])
            beams = candidates(
                network, hop, texts, decoding, model if "word_list" in weights else None
            )
            tables = features(network, model, hop, texts, beams, weights)
            beams = [reranked(*each, weights) for each in zip(beams, tables, strict=True)]
        else:
            beams = super().outputs(hop, texts)
        if decoding.lookup:
            self._look_up(hop, texts, beams)
        return [beam[: decoding.beam] for beam in beams]

    def _look_up(self, hop: Hop, texts: Sequence[Input], beams: list[list[Output]]) -> None:
        """Put each attested answer at the head of its beam, with the highest score, which is 0."""
        found = (self._system.attested.answer(str(t), hop, self.network.languages) for t in texts)
        answers = {row: answer for row, answer in enumerate(found) if answer}
        scores = self.score([texts[row] for row in answers], list(answers.values()), hop)
        source = self.network.languages[hop[0]]
        for (row, answer), score in zip(answers.items(), scores, strict=True):
            others = [each for each in beams[row] if each.text != answer]
            flags = Flags.of(source.reading(str(texts[row])), source)
            beams[row] = [Output(answer, 1, score, flags, -score, looked_up=True), *others]
