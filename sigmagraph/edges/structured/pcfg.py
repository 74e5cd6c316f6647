"""A neural probabilistic context-free grammar, plain or compound (Kim et al. 2019)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import torch
from pydantic import Field, NonNegativeFloat, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.config.options import Count, Positive
from sigmagraph.data.text.trees import spans_of
from sigmagraph.data.text.vocabulary import UNK
from sigmagraph.decoding.scorer import StepScorer
from sigmagraph.edges.structured.base import Channel, Generative, GenerativeEdge, Site
from sigmagraph.edges.structured.endings import Endings
from sigmagraph.edges.structured.parser import (
    Leaves,
    Parser,
    check_parses,
    fits,
    gaps_of,
    heights_of,
)
from sigmagraph.edges.structured.top_down import Cuts, Splitting, best_first, parts
from sigmagraph.nn.embeddings import Dictionary
from sigmagraph.nn.models.base import MODELS
from sigmagraph.nn.models.gru import Gru
from sigmagraph.nn.race import Race
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.chart import derivations, inside, whole
from sigmagraph.structure.semirings import IMPOSSIBLE, LOG, MAX, Semiring, marginals

MOST_CELLS = 500_000  # rows times words cubed, in one pass of translation
AGREEMENT = 2.0  # the score of a span that all grammars are sure of


@MODELS.add
class Pcfg(Generative):
    """A grammar in Chomsky normal form, whose probabilities come from its symbols' vectors."""

    kind: str = "pcfg"
    nonterminals: Annotated[int, Field(gt=0, le=64)] = 10
    preterminals: Annotated[int, Field(ge=0, le=128)] = 12
    compound: Count = 0  # the width of a vector for each text, on which its rules depend
    restarts: Annotated[int, Field(gt=0, le=256)] = 12
    race: Positive = 1200  # steps, after which the likeliest restart goes on alone
    # Early in the race each span's score gets this much noise. Without it, more grammars settle
    # on branching always to one side.
    noise: NonNegativeFloat = 4.0
    # Of words, which the grammar reads in their place. All restarts then stay, and parse together.
    classes: Annotated[int, Field(ge=0, le=256)] = 0

    @model_validator(mode="after")
    def _plain_with_classes(self) -> Self:
        if self.classes and self.compound:
            raise ValueError("a grammar over `classes` cannot be `compound`")
        return self

    def posterior(self, site: Site) -> "PcfgEdge":
        check_parses(site, self.kind)
        rules = self.module(site, lambda: NeuralRules(self, site.source.dictionary.width))
        return (PcfgEnsemble if self.classes else PcfgEdge)(site.source, site.target, rules)


class Rules(NamedTuple):
    """The log-probabilities of a batch's grammar."""

    roots: Tensor  # [rows, symbols]
    binary: Tensor  # [rows or 1, nonterminals, symbols, symbols]
    words: Tensor  # [rows, words, symbols]
    lengths: Tensor  # [rows]

    def total(self, splits: Tensor | None = None) -> Tensor:
        """[rows]: the log-probability of each text, summed over its derivations."""
        table = derivations(self.words, self.binary, splits)
        return (whole(table, self.lengths) + self.roots).logsumexp(1)

    def select(self, rows: Tensor) -> "Rules":
        with torch.inference_mode(False):  # marginals need a backward pass, also in translation
            selected = (tensor.expand(len(self.roots), *tensor.shape[1:])[rows] for tensor in self)
            rules = Rules(*(tensor.detach().clone() for tensor in selected))
        return rules._replace(binary=rules.binary[:1]) if len(self.binary) == 1 else rules


class Residual(nn.Module):
    """A projection, and two residual blocks."""

    def __init__(self, reads: int, width: int, writes: int) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(reads, width), nn.Linear(width, writes)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
            for _ in range(2)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.first(x)
        for block in self.blocks:
            x = x + block(x)
        return self.last(x)


class NeuralRules(nn.Module):
    """From a text to its grammar, for each restart. They share the layers for roots and words."""

    def __init__(self, options: Pcfg, dictionary_width: int) -> None:
        super().__init__()
        self.options, self.race = options, Race(options.restarts, options.race, memory=0.98)
        symbols, width = options.nonterminals + options.preterminals, options.width
        reads = width + options.compound
        self.symbols = Dictionary(torch.randn(options.restarts * (1 + symbols), width))
        self.binary = nn.Parameter(0.01 * torch.randn(options.restarts, reads, symbols**2 + 1))
        self.root = Residual(reads, width, symbols)
        self.word = Residual(reads, width, dictionary_width)
        if options.compound:
            self.encoder = Gru(heads=1, layers=1, dropout=0).encoder(dictionary_width)
            self.gaussian = nn.Linear(Gru().width, 2 * options.compound)
        if options.classes:
            self.endings = Endings(options.restarts, options.classes)
            self.classes = Dictionary(
                torch.randn(options.restarts * options.classes, dictionary_width)
            )

    def forward(self, source: Symbols, dictionary: Tensor, learning: bool) -> tuple[Rules, Tensor]:
        """The rules, and each text's divergence from the prior of its vector.

        While it is `learning` in the race, and always over classes, the rows are given once for
        each restart.
        """
        options, restarts = self.options, self.race.running if learning else self.race.best
        ids, tokens = source.ids[:, : len(gaps_of(source))], dictionary[UNK:]
        if options.classes:
            restarts, tokens = slice(None), self.classes().unflatten(0, (options.restarts, -1))
        vectors, divergence = self._vectors(source, dictionary, learning)
        symbols = self.symbols().unflatten(0, (options.restarts, -1))[restarts]
        shape = max(len(symbols), len(vectors)), symbols.shape[1], -1
        symbols = torch.cat([symbols.expand(shape), vectors[:, None].expand(shape)], 2)
        roots, symbols = self.root(symbols[:, 0]).log_softmax(1), symbols[:, 1:]
        choices = symbols[:, : options.nonterminals] @ self.binary[restarts]
        # A nonterminal can give a word too. That a phrase can stand where one word does is then
        # the plainest sign that it is one.
        branches = F.logsigmoid(choices[..., :1])
        ends = F.pad(F.logsigmoid(-choices[..., :1]), (0, 0, 0, options.preterminals))
        binary = (branches + choices[..., 1:].log_softmax(2)).unflatten(2, (roots.shape[1], -1))
        logits = self.word(symbols) @ tokens.mT * dictionary.shape[1] ** -0.5
        rows = torch.arange(len(self.binary[restarts]) * len(source)).to(source.ids)
        texts, grammars = rows % len(source), rows * len(roots) // len(rows)
        ids = self.endings(ids) if options.classes else (ids[texts] - UNK).clamp_min(0)
        words = logits.log_softmax(2).mT[grammars[:, None], ids] + ends.mT[grammars]
        lengths = (source.mask.sum(1) - 1).clamp_min(1)[texts]
        binary = binary[grammars] if len(binary) > 1 else binary
        return Rules(roots[grammars], binary, words, lengths), divergence

    def _vectors(self, source: Symbols, dictionary: Tensor, noisy: bool) -> tuple[Tensor, Tensor]:
        """A compound grammar is plain until the race is over, and so has one vector of zeros."""
        if not self.options.compound or self.race.left:
            return dictionary.new_zeros(1, self.options.compound), dictionary.new_zeros(len(source))
        read = self.encoder(F.embedding(source.ids, dictionary), source.mask)
        summary = read.masked_fill(~source.mask[..., None], -torch.inf).amax(1)
        mean, log_variance = self.gaussian(summary).chunk(2, 1)
        divergence = (mean**2 + log_variance.exp() - log_variance - 1).sum(1) / 2
        if noisy:
            return mean + torch.randn_like(mean) * (log_variance / 2).exp(), divergence
        return mean, divergence


@dataclass(frozen=True)
class PcfgEdge(GenerativeEdge, Parser):
    """The posterior over unlabelled trees. Its best has the most expected spans (Goodman 1996)."""

    rules: NeuralRules

    top_down = True

    def log_likelihood(self, source: Symbols, known: Symbols) -> Tensor:
        """For a compound grammar it is the variational lower bound, from one sample."""
        rules, divergence = self.rules(source, self.source.dictionary(), learning=True)
        splits = self._splits(source, known, rules)
        return self.rules.race(rules.total(splits).view(-1, len(source))) - divergence

    def _splits(self, source: Symbols, known: Symbols, rules: Rules) -> Tensor:
        """What training adds to the splits: noise, or what rules out all trees but a known one."""
        size, given = len(gaps_of(source)), fits(source, known)
        # The last third of the race is without noise, so that it is judged by likelihood.
        noise = self.rules.options.noise * max(0, 1.5 * self.rules.race.left - 0.5)
        splits = rules.words.new_empty(len(source), size, size, 1).normal_() * noise
        splits = splits.masked_fill(given.view(-1, 1, 1, 1), 0)
        if given.any():
            splits = splits + _forcing((1 + heights_of(known, size)) * given[:, None], rules)
        return splits.repeat(len(rules.roots) // len(source), 1, 1, 1)

    def after_step(self) -> None:
        self.rules.race.update()

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        rules, gaps = self._rules(source), gaps_of(source)
        if semiring is MAX:
            spans = rules.words.new_zeros(len(source), len(gaps), len(gaps), 1)
            return best_first(source, _marginals(rules, spans)[..., 0])

        def splits(cuts: Cuts, first: Tensor, last: Tensor) -> Tensor:
            # The labels tie the splits together, so each needs the marginals given the earlier.
            cut = rules.select(cuts.rows[:, 0])
            chances = _marginals(cut, _forcing(cuts.heights, cut))
            rows = torch.arange(len(first)).to(first)[:, None]
            chances = chances[rows, first, (last - first).clamp_min(0), (gaps - first).clamp_min(0)]
            return chances.clamp_min(1e-30).log()

        return Splitting(source, splits, LOG)

    @torch.no_grad()
    def tree_score(self, source: Symbols, target: Symbols) -> Tensor:
        rules, heights = self._rules(source), 1 + heights_of(target, len(gaps_of(source)))
        batches = ((rules.select(rows), heights[rows]) for rows in _batches(rules))
        return torch.cat([few.total(_forcing(gaps, few)) - few.total() for few, gaps in batches])

    def channel(self) -> Channel:
        return Leaves(self.target, self.source)

    def _rules(self, source: Symbols) -> Rules:
        rules: Rules = self.rules(source, self.source.dictionary(), learning=False)[0]
        return rules


@dataclass(frozen=True)
class PcfgEnsemble(PcfgEdge):
    """Grammars over classes. The likeliest has no better trees, so they share each decision.

    A span scores its mean probability under them, and more if it ends where its text does.
    """

    def log_likelihood(self, source: Symbols, known: Symbols) -> Tensor:
        """The mean over the grammars, in which a span counts by how well it ends."""
        rules, _ = self.rules(source, self.source.dictionary(), learning=True)
        splits = self._splits(source, known, rules) + self._endings(source, rules)
        return rules.total(splits).view(-1, len(source)).mean(0)

    def scorer(self, source: Symbols, semiring: Semiring) -> StepScorer:
        rules, gaps = self._rules(source), gaps_of(source)
        chances = _marginals(rules, self._endings(source, rules))[..., 0]
        lengths = rules.lengths[: len(source)].clone()
        scores = AGREEMENT * chances.unflatten(0, (-1, len(source))).mean(0)
        scores = scores + self.rules.endings.outermost(lengths, len(gaps))
        if semiring is MAX:
            return best_first(source, marginals(lambda s: whole(inside(s), lengths), scores))
        totals = inside(scores)
        return Splitting(source, lambda cuts, a, b: parts(totals, cuts.rows, a, b, gaps), LOG)

    def tree_score(self, source: Symbols, target: Symbols) -> Tensor:
        return Parser.tree_score(self, source, target)

    def _endings(self, source: Symbols, rules: Rules) -> Tensor:
        classes = self.rules.endings(source.ids[:, : len(gaps_of(source))])
        return self.rules.endings.scores(classes, rules.lengths)[..., None]


def _forcing(heights: Tensor, rules: Rules) -> Tensor:
    """Scores of splits that rule out all trees but those which are cut at the gaps above 0."""
    size = heights.shape[1]
    splits = rules.words.new_zeros(len(heights), size, size, size)
    trees = zip(heights.tolist(), rules.lengths.tolist(), strict=False)
    for row, (gaps, words) in enumerate(trees):
        for gap, (start, end) in enumerate(spans_of(gaps[: words - 1])):
            if gaps[gap]:
                splits[row, start, end - start - 1] = IMPOSSIBLE
                splits[row, start, end - start - 1, gap - start] = 0
    return splits


def _batches(rules: Rules) -> Sequence[Tensor]:
    rows = torch.arange(len(rules.words)).to(rules.lengths)
    return rows.split(max(1, MOST_CELLS // rules.words.shape[1] ** 3))


def _marginals(rules: Rules, splits: Tensor) -> Tensor:
    totals = ((rules.select(rows).total, splits[rows]) for rows in _batches(rules))
    return torch.cat([marginals(*batch) for batch in totals])
