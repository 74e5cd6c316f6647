"""Searching one edge for good outputs: beam search, and sampling."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from sigmagraph.data.vocabulary import EOS, PAD
from sigmagraph.neural.edge import Edge, Pick
from sigmagraph.neural.symbols import Symbols


class Found(NamedTuple):
    ids: list[int]
    log_prob: float


def found_in(symbols: Symbols) -> list[list[Found]]:
    assert symbols.log_prob is not None
    return [[Found(*each)] for each in zip(symbols.rows(), symbols.log_prob.tolist(), strict=True)]


def beam_search(
    edge: Edge, source: Symbols, width: int, length_penalty: float
) -> list[list[Found]]:
    """For each row up to `width` outputs, best first by log-probability / length ** penalty.

    An output that has ended keeps its place in the beam and competes with the others, until all
    of a row's have ended. Lengths count EOS.
    """
    rows, dictionary = len(source.ids), edge.target.dictionary()
    is_pad, is_eos = (torch.arange(len(dictionary)).to(source.ids) == each for each in (PAD, EOS))
    only_pad = dictionary.new_zeros(len(dictionary)).masked_fill(~is_pad, -torch.inf)
    results: list[list[Found]] = [[] for _ in range(rows)]

    state, vectors = edge.begin(source), edge.target.starts(rows)
    searching = torch.arange(rows).to(source.ids)
    ids = source.ids.new_zeros(rows, 1, 0)  # [rows, beam, length]; the beam starts with one
    log_probs = dictionary.new_zeros(rows, 1)
    ended = source.mask.new_zeros(rows, 1)
    for position in range(edge.target.limit + 1):
        output, state = edge.decoder(vectors, state)
        step = edge.logits(output[:, 0], dictionary).log_softmax(-1).unflatten(0, ended.shape)
        if position == edge.target.limit:
            step = step.masked_fill(~is_eos, -torch.inf)
        extended = log_probs[..., None] + torch.where(ended[..., None], only_pad, step)
        lengths = ((ids != PAD).sum(-1) + ~ended).clamp_min(1).to(extended.dtype)
        ranks = (extended / lengths[..., None] ** length_penalty).flatten(1)
        best = ranks.topk(min(width, ranks.shape[1])).indices
        parents, chosen = best // len(dictionary), best % len(dictionary)
        row = torch.arange(len(best)).to(best)[:, None]
        origins = row * ended.shape[1] + parents
        log_probs = extended.flatten(1).gather(1, best)
        ids = torch.cat([ids[row, parents], chosen[..., None]], -1)
        ended = ended[row, parents] | (chosen == EOS) | log_probs.isinf()

        done = ended.all(1)
        for place in done.nonzero()[:, 0].tolist():
            beam = zip(ids[place].tolist(), log_probs[place].tolist(), strict=True)
            results[searching[place]] = [
                Found(y[: y.index(EOS)], p) for y, p in beam if p > -np.inf
            ]
        if done.all():
            break
        searching, ids, log_probs, ended = (x[~done] for x in (searching, ids, log_probs, ended))
        state = state.select(origins[~done].flatten())
        vectors = F.embedding(ids[..., -1].flatten(), dictionary)[:, None]
    return results


def sampler(
    generators: Sequence[np.random.Generator], limit: int, temperature: float, top_k: int | None
) -> Pick:
    """Draws with a generator for each row, so that a row's sample is the same in any batch."""
    uniform = torch.from_numpy(np.stack([each.random(limit + 1) for each in generators]))

    def pick(logits: Tensor, position: int) -> Tensor:
        if top_k and top_k < logits.shape[-1]:
            logits = logits.masked_fill(logits < logits.topk(top_k).values[:, -1:], -torch.inf)
        cumulative = (logits / temperature).softmax(-1).cumsum(-1)
        point = (1 - uniform[:, position, None].to(cumulative)) * cumulative[:, -1:]
        return (cumulative < point).sum(-1)

    return pick
