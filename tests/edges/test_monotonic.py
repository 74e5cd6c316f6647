"""The monotonic model against a sum over alignments, and ensembles against their members."""

from itertools import combinations_with_replacement

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close
from toys import SOURCES, TARGETS, toy_network

from sigmagraph.data.text.vocabulary import EOS, PAD
from sigmagraph.nn.models.monotonic import NEVER
from sigmagraph.nn.symbols import Symbols


def local_chances(edge, source, target):
    """By step and place: the chances to leave and to skip, and that of the target's symbol."""
    decoder, seen = edge.decoder, []
    hook = decoder.gates.register_forward_hook(lambda _, given, made: seen.extend([*given, made]))
    edge.force(Symbols.of([source]), Symbols.of([target]))
    hook.remove()
    joined, gates = (each[:, 0, 0] for each in seen)
    leave, skip, copy = gates.sigmoid().unbind(-1)
    dictionary = edge.target.dictionary()
    read = edge.source.embed(Symbols.of([source]))[0]
    logits = (decoder.output(joined) + copy[..., None] * read) @ dictionary.T / 12**0.5
    logits[..., PAD] += NEVER
    logits[:, :-1, EOS] += NEVER
    written = [logits[step].softmax(-1)[:, symbol] for step, symbol in enumerate([*target, EOS])]
    leave[:, -1] = skip[:, -1] = 0
    return leave, skip, written


@pytest.mark.parametrize(("source", "target"), list(zip(SOURCES, TARGETS, strict=True)))
@torch.no_grad()
def test_a_score_is_the_sum_over_every_alignment(source, target):
    edge = toy_network(model={"kind": "monotonic"}).edges["x", "z"]
    leave, skip, written = local_chances(edge, source, target)
    total = 0
    for places in combinations_with_replacement(range(len(source) + 1), len(target) + 1):
        chance = 1
        for step, (old, new) in enumerate(zip([0, *places], places, strict=False)):
            away = (leave if step else skip)[step, old]
            onward = away * skip[step, old + 1 : new].prod() * (1 - skip[step, new])
            chance *= (onward if new > old else 1 - away) * written[step][new]
        total += chance
    assert_close(edge.score(Symbols.of([source]), Symbols.of([target]))[0], total.log())


def test_the_short_cut_has_the_loss_and_the_gradients_of_the_logits():
    network = toy_network(model={"kind": "monotonic"})
    edge, source, target = network.edges["x", "z"], Symbols.of(SOURCES), Symbols.of(TARGETS)
    assert edge.short_cut(source, target) is not None
    each = F.cross_entropy(
        edge.logits_of(source, target), target.ids[target.mask], reduction="none"
    )
    losses = edge.loss(source, target), target.spread(each).sum(1)
    assert_close(*losses)
    weights = list(network.parameters())
    assert_close(*(torch.autograd.grad(loss.sum(), weights, allow_unused=True) for loss in losses))


@pytest.mark.parametrize("kind", ["transformer", "monotonic"])
def test_an_ensemble_takes_the_geometric_mean_and_its_members_learn_apart(kind):
    edge = toy_network(model={"kind": kind}, ensemble=3).edges["x", "z"]
    source, target = Symbols.of(SOURCES), Symbols.of(TARGETS)
    each = torch.stack([member.logits_of(source, target).softmax(-1) for member in edge.members])
    assert not torch.allclose(each[0], each[1])
    mean = each.prod(0) ** (1 / 3)
    chances = (mean / mean.sum(1, keepdim=True)).gather(1, target.ids[target.mask][:, None])[:, 0]
    assert_close(edge.score(source, target), target.spread(chances.log()).sum(1))

    weights = list(edge.members[0].encoder.parameters())
    together, alone = (
        torch.autograd.grad(own.loss(source, target).sum(), weights)
        for own in (edge, edge.members[0])
    )
    assert_close([3 * gradient for gradient in together], list(alone))
