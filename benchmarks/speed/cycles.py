"""A cycle's forward and backward pass: the baseline, the floor and our estimators."""

from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor, nn

from benchmarks.speed.models import Shape, bart, bart_loss, our_edges
from benchmarks.timing import Work, in_fresh_process, peak_megabytes, race
from sigmagraph.data.text.vocabulary import EOS, UNK
from sigmagraph.estimators.base import ESTIMATORS, Lesson
from sigmagraph.nn.symbols import Symbols, expected_eos_mask, straight_through

CONTENDERS = "baseline", "floor", "straight_through", "replay", "back_translation"


def cycle_ms(shape: Shape, rounds: int, names: tuple[str, ...] = CONTENDERS) -> dict[str, Any]:
    """Milliseconds for a cycle's forward and backward pass, by contender."""
    return race({name: step(name, shape) for name in names}, rounds) | {"shape": asdict(shape)}


def cycle_mb(
    shape: Shape, names: tuple[str, ...] = ("baseline", "straight_through", "replay")
) -> dict[str, Any]:
    """Peak megabytes for the same."""
    return {name: in_fresh_process(_peak, name, shape) for name in names} | {"shape": asdict(shape)}


def _peak(name: str, shape: Shape) -> float:
    step(
        name, replace(shape, width=8, layers=1, batch=2, hidden=3)
    )()  # loads the code that it runs
    return peak_megabytes(step(name, shape))


def step(name: str, shape: Shape) -> Work:
    """One contender's forward and backward pass, ready to be measured."""
    torch.manual_seed(0)
    source, hidden = shape.rows(shape.source), shape.rows(shape.hidden)
    if name == "baseline":
        modules: nn.Module = nn.ModuleList(barts := [bart(shape), bart(shape)])
    else:
        modules, there, back = our_edges(shape)

    def loss() -> Tensor:
        if name == "baseline":
            return uncached_cycle(barts[0], barts[1], source, shape.hidden)
        if name == "floor":
            return -(there.score(source, hidden) + back.score(hidden, source)).sum()
        plain = {"revise": 0} if name == "back_translation" else {}  # a beam would end early
        estimator = ESTIMATORS.parse({"kind": name, **plain})
        total, _, [output] = estimator.loss(Lesson([there, back], source, source))
        assert output.mask.all() and output.mask.shape == hidden.mask.shape
        return total

    def work() -> None:
        loss().backward()
        modules.zero_grad()

    return work


def uncached_cycle(there: Any, back: Any, source: Symbols, length: int) -> Tensor:
    """The paper's method as its code runs it: the decoder reads its whole prefix at every step."""
    memory = there.get_encoder()(input_ids=source.ids, attention_mask=source.mask)[0]
    dictionary, decoder = there.get_input_embeddings().weight, there.get_decoder()
    vectors, endings = dictionary[UNK].expand(len(memory), 1, -1), []
    for _ in range(length):
        states = decoder(
            inputs_embeds=vectors,
            encoder_hidden_states=memory,
            encoder_attention_mask=source.mask,
            use_cache=False,
        )[0]
        scores = there.lm_head(states[:, -1:]).softmax(-1)
        chosen = straight_through(dictionary[scores.argmax(-1)], scores @ dictionary)
        vectors = torch.cat([vectors, chosen], 1)
        endings.append(scores[..., EOS])
    expected = expected_eos_mask(torch.cat(endings, 1))
    gate = straight_through(torch.ones_like(expected), expected)
    return bart_loss(back, source, inputs_embeds=vectors[:, 1:] * gate[..., None])
