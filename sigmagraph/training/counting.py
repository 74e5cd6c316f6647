"""The counted models that judge candidates beside the network."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace

import numpy as np

from sigmagraph.data.corpus import EvaluationSet
from sigmagraph.edges.counts.edge import CountTables
from sigmagraph.edges.network import Network
from sigmagraph.graph.budget import OFTEN, some_of, spaced
from sigmagraph.graph.paths import Hop
from sigmagraph.inference.reranking import SHORT
from sigmagraph.inference.system import System
from sigmagraph.lm.lexical import LexicalModel
from sigmagraph.lm.ngram import NGramModel
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols
from sigmagraph.planning.plan import Plan

ORDER = 6
NEARLY_ALL = 0.95
WORDS = 100  # symbols, at most, of any text that a counted edge is fitted beside
COUNTED = 400_000  # symbols of a language, at most, for its n-grams
LISTED = 1_000_000  # texts of a language, at most, in its word list
LINKS = 100_000_000  # between symbols, with padding, that all of a graph's lexical models count
MOST_LINKS = 10_000_000  # the same of one


def language_model(
    plan: Plan, name: str, lacking: Set[tuple[int, ...]] = frozenset()
) -> NGramModel:
    """A model of all of a language's training text, but for the texts with these ids."""
    every = (ids for ids, _ in plan.pairs((name, name), LISTED))
    texts = [ids for ids in every if tuple(ids) not in lacking] or [[]]
    counted = texts[:: 1 + sum(map(len, texts)) // COUNTED]
    return NGramModel(counted, len(plan.data.languages[name].vocabulary), ORDER, texts)


def for_exam(plan: Plan, system: System, rows: EvaluationSet) -> System:
    """The system whose rerankers these rows can fit.

    Bare words that hold every one of their answers may have come from the same place, and lack any
    new word. The weights must suit that too, so the language's model forgets half of the answers.
    """
    models = dict(system.language_models)
    bare = {
        n for c in plan.data.corpora if c.split == "train" and len(c.texts) == 1 for n in c.texts
    }
    for name in bare.intersection(models) if system.counts or plan.experiment.counted else ():
        read = plan.data.languages[name].read
        answers = [tuple(read(row[name][0])) for row in rows.rows if name in row]
        if answers and models[name].lists(Symbols.of(answers)).float().mean() > NEARLY_ALL:
            models[name] = language_model(plan, name, set(answers[::2]))
    same = models == system.language_models
    return system if same else replace(system, language_models=models, shortlists=None)


def counts_beside(
    plan: Plan, network: Network, hops: Iterable[Hop], held_out: bool = False
) -> dict[Hop, CountTables]:
    """A counted edge for each of these that has pairs of short texts, as the budget lasts."""
    short = {name for name, language in network.languages.items() if language.longest <= WORDS}
    words = set(filter(network.countable, short)).difference(network.spec.bundles)
    paired = [hop for hop in hops if words.issuperset(hop) and plan.rows(*hop)]
    counts = {hop: CountTables() for hop in some_of(paired, OFTEN.routes)}
    plan.count(network.with_counts(counts), held_out)
    return counts


def lexical_model(
    plan: Plan, name: str, others: Sequence[str], held_out: bool = False
) -> LexicalModel | None:
    """A model of how a language's texts give those of the others, if they are short and paired."""
    languages = plan.data.languages
    if max(languages[n].longest for n in (name, *others)) > SHORT:
        return None
    links = 2 * (languages[name].longest + 1) * max(languages[n].longest + 1 for n in others)
    most = max(1, min(MOST_LINKS, LINKS // len(languages)) // (links * len(others)))
    pairs: list[tuple[np.ndarray, str, np.ndarray]] = [
        (examples.source[row], other, examples.target[row])
        for other in others
        for examples in plan.data.examples(name, other, held_out)
        for row in spaced(examples.rows.tolist(), most)
    ]
    if not pairs:
        return None
    cells = [[(other, tuple(ids.tolist()))] for _, other, ids in pairs]
    rows = Cells.gather(cells, [name] * len(cells))
    texts = Symbols.of([ids for ids, _, _ in pairs])
    return LexicalModel(texts, rows, len(languages[name].vocabulary))
