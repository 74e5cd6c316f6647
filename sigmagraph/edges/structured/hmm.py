"""Hidden Markov models: decipherment, classes of words, and mixtures.

The states are the hidden language's ids. Padding is the state before a text, and EOS the one after
it, which stays and emits EOS. So rows of any length go through the chain without a mask.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Positive
from sigmagraph.data.text.vocabulary import EOS, PAD, UNK
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.edges.structured.base import (
    Channel,
    Generative,
    GenerativeEdge,
    Positions,
    Site,
    ended,
)
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.race import Race
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.chain import forward
from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, MAX, Semiring, possible

MOST_STATES = 500
MOST_FOR_TRIGRAMS = 100  # states; the cost grows with their cube
MOST_WEIGHTS = 50_000_000
CIPHER, SAMPLE = 5_000, 100_000  # tokens: enough to find a key by, and otherwise


@MODELS.add
class Hmm(Generative):
    """A hidden Markov model, whose states are the target's symbols and emit the source's."""

    kind: str = "hmm"
    restarts: Positive | None = None  # by default 32, or 8 where the target is latent
    race: Positive = 50  # steps, after which the likeliest restart goes on alone
    order: Literal[2, 3] = 3  # of a written target's language model, once the race is over
    # In translation, the weight of p(state | token). Context should seldom overrule a cipher's key.
    sharpen: NonNegativeFloat = 2.0
    sample: Positive | None = None  # tokens at most, which every step explains

    def posterior(self, site: Site) -> "HmmEdge":
        source, target = site.source.language, site.target.language
        latent, tokens, states = (
            target.options.latent,
            len(source.vocabulary),
            len(target.vocabulary),
        )
        if source.options.latent or target.is_trees:
            raise site.refuse("an hmm explains a written language by a row of symbols")
        if target.grammar or (latent and latent.max_length not in (None, 1)):
            raise site.refuse(
                f"an hmm writes any symbol for each token, so {site.hop[1]} can have no `grammar`, "
                "and if it is latent no `max_length` but 1"
            )
        if states > MOST_STATES + UNK + 1:
            raise site.refuse(
                f"an hmm has a state for each token of {site.hop[1]}, and at most {MOST_STATES}. "
                "List only the `edges` that you need, use the `char` tokenizer, or lower "
                "`max_vocabulary`."
            )
        restarts = self.restarts or (8 if latent else 32)
        if restarts * tokens * states > MOST_WEIGHTS:
            raise site.refuse(
                f"its tables would have over {MOST_WEIGHTS:,} entries. Lower model.restarts, or "
                f"languages.{site.hop[0]}.max_vocabulary."
            )
        tables = self.module(site, lambda: Tables(self, (restarts, states, tokens), bool(latent)))
        return HmmEdge(site.source, site.target, tables, bool(latent and latent.max_length == 1))


class Tables(nn.Module):
    """Each restart's log-probabilities. A written language's transitions are counted, and stay."""

    frequencies: Tensor
    trigrams: Tensor | None

    def __init__(self, options: Hmm, shape: tuple[int, int, int], latent: bool) -> None:
        super().__init__()
        self.options, (restarts, states, _) = options, shape
        self.emissions = nn.Parameter(0.5 * torch.randn(shape))
        shape = restarts if latent else 1, states, states
        self.transitions = nn.Parameter(0.5 * torch.randn(shape), requires_grad=latent)
        self.race = Race(restarts, options.race)
        self.register_buffer("frequencies", torch.zeros(states))
        self.register_buffer("trigrams", None, persistent=False)

    @torch.no_grad()
    def count(self, texts: Sequence[Sequence[int]]) -> None:
        """Take the transitions from the hidden language's own text."""
        states = torch.arange(len(self.frequencies))

        def following(*contexts: Tensor) -> Tensor:
            ids = torch.cartesian_prod(*contexts, states[:1]).view(-1, len(contexts) + 1)
            model = NGramModel(texts, len(states), ids.shape[1])
            return model.log_scores(Symbols(ids, ids != PAD))[:, -1]

        self.frequencies.copy_(following()[0])
        self.transitions.copy_(following(states))
        if self.options.order == 3 and len(states) <= MOST_FOR_TRIGRAMS + UNK + 1:
            self.trigrams = following(states, states).view(1, *[len(states)] * 3).contiguous()

    @torch.no_grad()
    def maximize(self) -> None:
        """The M-step. The loss's gradient is minus the expected counts, times a constant."""
        for table in self.emissions, self.transitions:
            if table.grad is not None:
                counts = -table.grad / table.grad.abs().amax((1, 2), keepdim=True).clamp_min(1e-30)
                table.copy_(counts.clamp_min(1e-12).log())


def _normalised(table: Tensor, first: int, counting: bool) -> Tensor:
    """[..., states, ids]: a state gives ids from `first` on, but the state EOS gives only EOS.

    With `counting`, no gradient flows through the normaliser, so what is left are the counts.
    """
    states, ids = (torch.arange(size, device=table.device) for size in table.shape[-2:])
    allowed = ids >= first
    if first > UNK:  # transitions, which can end a text
        allowed = allowed | (ids == EOS)
    table = table.masked_fill(~torch.where(states[:, None] == EOS, ids == EOS, allowed), IMPOSSIBLE)
    total = table.logsumexp(-1, keepdim=True)
    return table - (total.detach() if counting else total)


@dataclass(frozen=True)
class HmmEdge(GenerativeEdge):
    """The posterior over states. Its best output is Viterbi's."""

    tables: Tables
    mixture: bool  # whether one state emits a whole text

    def log_likelihood(
        self, source: Symbols, known: Symbols, hard: bool = False, counting: bool = False
    ) -> Tensor:
        """Its value is the best restart's, and its gradient is that of all that still run.

        `hard` takes the best path for the sum. With `counting`, the gradient is expected counts.
        """
        tables, race = self.tables, self.tables.race
        emissions, transitions = self._tables(race.running, counting)
        emitted = self._emitted(emissions, source)
        length = emitted.shape[2]
        states = F.pad(ended(known), (0, length), value=EOS)[:, :length]
        fits = known.mask.sum(1) == (2 if self.mixture else source.mask.sum(1))
        if fits.any():
            other = F.one_hot(states, emitted.shape[3]) == 0
            emitted = emitted.masked_fill(other & fits[:, None, None], IMPOSSIBLE)
        first, semiring = _only(PAD, emitted[:, :, 0]), MAX if hard else LOG
        if tables.trigrams is not None and not race.left:
            transitions = _normalised(tables.trigrams, UNK + 1, counting).transpose(1, 2)
            first = first[:, None] + first.transpose(1, 2)[..., None]
        [totals] = deque(forward(first, transitions, emitted.unbind(2), semiring), 1)
        return race(totals[..., EOS] if totals.dim() == 3 else semiring.sum(totals[:, EOS], 2))

    @torch.no_grad()
    def after_step(self) -> None:
        race, emissions = self.tables.race, self.tables.emissions
        race.update()
        if race.steps == race.length and self.tables.trigrams is not None:
            # Trigrams may want readings that pairs of symbols had ruled out.
            emissions.copy_((emissions.softmax(2) + 1e-3 / emissions.shape[2]).log())

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        emissions, transitions = self._tables(self.tables.race.best)
        if not self.target.language.options.latent:
            joint = emissions + self.tables.frequencies[:, None]
            reverse = joint[:, UNK + 1 :].log_softmax(1) * self.tables.options.sharpen
            emissions = emissions + F.pad(reverse, (0, 0, UNK + 1, 0))
        *before, last = self._emitted(emissions, source).unbind(2)
        # The same chain from the end gives the total of all that follows each state.
        ahead = [last, *forward(last, transitions.mT, reversed(before), semiring)]

        def following(totals: Tensor, states: Tensor) -> Tensor:
            scores = transitions[0, states] + totals
            return possible(scores - semiring.sum(scores, 1)[:, None])

        return Positions(torch.stack(ahead[::-1], 2)[0], following)

    @property
    def sample(self) -> int:
        """How many of the source's tokens it learns from, at most."""
        letters = len(self.source.language.vocabulary) <= MOST_STATES
        cipher = letters and not self.target.language.options.latent
        return self.tables.options.sample or (CIPHER if cipher else SAMPLE)

    def channel(self) -> Channel:
        return Emissions(self.target, self.source, self)

    def emissions(self) -> Tensor:
        """[states, tokens]: the best restart's log-probabilities."""
        return self._tables(self.tables.race.best)[0][0]

    def _tables(self, restarts: slice, counting: bool = False) -> tuple[Tensor, Tensor]:
        emissions, transitions = self.tables.emissions, self.tables.transitions
        running = restarts if len(transitions) > 1 else slice(None)
        return (
            _normalised(emissions[restarts], UNK, counting),
            _normalised(transitions[running], UNK + 1, counting),
        )

    def _emitted(self, emissions: Tensor, source: Symbols) -> Tensor:
        """[restarts, rows, length, states]: each state's log-probability of each token."""
        ids = ended(source)
        emitted = emissions.mT.index_select(1, ids.flatten()).unflatten(1, ids.shape)
        if not self.mixture:
            return emitted
        whole = (emitted * (ids != EOS)[..., None]).sum(2)
        return torch.stack([whole, _only(EOS, whole)], 2)


@dataclass(frozen=True)
class Emissions(Channel):
    """From states to tokens."""

    posterior: HmmEdge

    def emitted(self, ids: Tensor) -> Tensor:
        log_probs = possible(self.posterior.emissions()[ids])
        return log_probs.index_fill(1, ids.new_tensor(UNK), -torch.inf).log_softmax(1)


def _only(state: int, like: Tensor) -> Tensor:
    scores = torch.full_like(like, IMPOSSIBLE)
    scores[..., state] = 0
    return scores
