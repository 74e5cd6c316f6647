"""Noisy-channel reranking (Yee et al. 2019): choosing from a beam by more than the edge's score."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

import numpy as np

from sigmagraph.data.inflection import Inflection
from sigmagraph.graph.paths import Path
from sigmagraph.inference.analogy import Evidence
from sigmagraph.inference.hypothesis import Beam, Decoding, Hypothesis, Input, cells_of
from sigmagraph.inference.proposing import log_probs, propose
from sigmagraph.inference.system import System, Weights
from sigmagraph.nn.cells import Cells
from sigmagraph.nn.symbols import Symbols

LEXICAL = "lexical", "contradictions"  # the features that a lexical model gives
ANALOGY = "analogy", "surest_form", "known_forms", "strange_trigrams"  # and those of a paradigm
# Beside a lemma's known forms the models matter less, so there they have a second weight.
BESIDE_FORMS = {"edge_beside_forms": "edge", "counts_beside_forms": "counts"}
FEATURES = (
    *("edge", "counts", "way_back", "language_model", "word_list", "length"),
    *(*LEXICAL, *ANALOGY, *BESIDE_FORMS),
)
SHORT = 40  # symbols. Where no text is longer, a wide beam is cheap.
COUNTED_AT_ONCE = 1024  # candidates
VETO, HOPE = 12, 4  # nats
PROPOSED = 4  # candidates of the counted edge, and of analogy


def shortlists(
    system: System, leg: Path, texts: Sequence[Input], decoding: Decoding, wanted: Collection[str]
) -> list[tuple[Beam, np.ndarray]]:
    """Each text's candidates, and their features."""
    kept = {} if system.shortlists is None else system.shortlists
    known = kept.setdefault((system.network_of(leg), leg, decoding, *wanted), {})
    if new := [text for text in dict.fromkeys(texts) if text not in known]:
        evidence = [_evidence(system, leg, text) for text in new] if ANALOGY[0] in wanted else []
        beams = candidates(system, leg, new, decoding, wanted, evidence)
        tables = features(system, leg, new, beams, wanted, evidence)
        known.update(zip(new, zip(beams, tables, strict=True), strict=True))
    return [known[text] for text in texts]


def is_shared(wanted: Collection[str]) -> bool:
    """Whether counts or analogies propose beside the edge."""
    return "counts" in wanted or ANALOGY[0] in wanted


def _evidence(system: System, leg: Path, text: Input) -> Evidence:
    row = dict(cells_of(text, leg))
    inflection = Inflection.read(system.network.spec.bundles, list(row), leg.target)
    return system.paradigms(inflection).evidence(row) if inflection else Evidence()


def candidates(
    system: System,
    leg: Path,
    texts: Sequence[Input],
    decoding: Decoding,
    wanted: Collection[str],
    evidence: Sequence[Evidence] = (),
) -> list[Beam]:
    """Each text's beam, in which none stands twice.

    The edge adds its likeliest outputs from the word list, if that is a wanted feature. So do the
    counted edge and analogy with theirs, which the edge then scores.
    """
    network = system.network_of(leg)
    short = network.languages[leg.target].longest <= SHORT
    width = max(decoding.beam, 10 if short and not evidence else 5)
    wide = decoding.model_copy(update={"beam": width})
    beams = propose(network, leg, texts, wide)
    if "word_list" in wanted and (leg.is_edge or evidence):
        wide, model = (
            wide.model_copy(update={"length_penalty": 0}),
            system.language_models[leg.target],
        )
        listed = propose(network, leg, texts, wide, allowed=model.continuing)
        beams = [[*free, *more] for free, more in zip(beams, listed, strict=True)]
    by_text = [{output.text: output for output in beam[::-1]} for beam in beams]
    others = [(line, text) for line, e in enumerate(evidence) for text in e.proposed(PROPOSED)]
    if "counts" in wanted:
        narrow = decoding.model_copy(update={"beam": PROPOSED, "length_penalty": 0})
        counted = enumerate(propose(system.counted, leg, texts, narrow))
        others += [(line, output.text) for line, beam in counted for output in beam]
    beams = [list(outputs.values())[::-1] for outputs in by_text]
    others = [(line, text) for line, text in dict.fromkeys(others) if text not in by_text[line]]
    scores = log_probs(network, leg, [texts[n] for n, _ in others], [text for _, text in others])
    for (line, text), score in zip(others, scores, strict=True):
        symbols, flags = len(network.languages[leg.target].split(text)), beams[line][0].flags
        beams[line].append(Hypothesis.written(text, symbols, score, flags))
    return beams


def features(
    system: System,
    leg: Path,
    texts: Sequence[Input],
    beams: Sequence[Beam],
    wanted: Collection[str],
    evidence: Sequence[Evidence] = (),
) -> list[np.ndarray]:
    """For each text, [candidates, wanted features]. The ways back are sums over its cells."""
    outputs, languages = list(chain(*beams)), system.network.languages
    written, cuts = [output.text for output in outputs], np.cumsum(list(map(len, beams)))[:-1]
    rows = [cells_of(text, leg) for text, beam in zip(texts, beams, strict=True) for _ in beam]
    columns = {"edge": [o.log_prob for o in outputs], "length": [1.0 * o.length for o in outputs]}
    if "counts" in wanted:
        sources = [text for text, beam in zip(texts, beams, strict=True) for _ in beam]
        columns["counts"] = log_probs(system.counted, leg, sources, written)
    # A model that rules a word out is often wrong, so its veto has a limit.
    vetoed = np.ones(len(outputs), bool) & is_shared(wanted)
    for name in {"edge", "counts"}.intersection(wanted) if is_shared(wanted) else ():
        by_text = np.split(columns[name], cuts)
        least = np.concatenate([np.full_like(scores, scores.max() - VETO) for scores in by_text])
        vetoed &= columns[name] < least
        columns[name] = np.maximum(columns[name], least).tolist()
    if evidence:
        each = (e.features(o.text) for e, beam in zip(evidence, beams, strict=True) for o in beam)
        columns |= zip(ANALOGY, map(list, zip(*each, strict=True)), strict=True)
        told = [bool(e.others) for e, beam in zip(evidence, beams, strict=True) for _ in beam]
        for name in BESIDE_FORMS.keys() & wanted:
            columns[name] = np.where(told, columns[BESIDE_FORMS[name]], 0).tolist()
    if "way_back" in wanted:
        # Relatives are many, so a hopeless candidate just gets the worst score of the others.
        hope = HOPE if "lexical" in wanted and not evidence else np.inf
        edge = np.split(columns["edge"], cuts)
        asked = np.flatnonzero(np.concatenate([scores >= scores.max() - hope for scores in edge]))
        back = np.full(len(outputs), np.inf)
        back[asked] = _way_back(system, leg, [written[n] for n in asked], [rows[n] for n in asked])
        worst = (np.where(s < np.inf, s, s.min()) for s in np.split(back, cuts))
        columns["way_back"] = np.concatenate(list(worst)).tolist()
    read = cache(lambda name, text: tuple(languages[name].read(text)))
    ids = [read(leg.target, text) for text in written]
    if model := system.language_models.get(leg.target):
        columns["language_model"] = (
            model.log_probs(batch := Symbols.of(ids)).double().sum(1).tolist()
        )
        # But a list that holds the validation rows may lack a new word, and has many wrong ones.
        columns["word_list"] = (model.lists(batch).numpy() & ~vetoed).tolist()
    for start in range(0, len(rows), COUNTED_AT_ONCE) if "lexical" in wanted else ():
        some = slice(start, start + COUNTED_AT_ONCE)
        cells = [[(name, read(name, text)) for name, text in row] for row in rows[some]]
        ends = Symbols.of(ids[some]), Cells.gather(cells, [leg.target] * len(cells))
        lexical = system.lexical_models[leg.target]
        for name, measure in zip(LEXICAL, (lexical.score, lexical.contradictions), strict=True):
            columns.setdefault(name, []).extend(measure(*ends).tolist())
    table = np.array([columns[name] for name in wanted], float).T.clip(min=-1e4)
    return np.split(table, cuts)


def _way_back(
    system: System, leg: Path, written: Sequence[str], rows: Sequence[Iterable[tuple[str, str]]]
) -> list[float]:
    """log p(cell | candidate), over the cells of each candidate's row."""
    pairs: dict[str, dict[tuple[str, str], float]] = {}
    for text, row in zip(written, rows, strict=True):
        for name, cell in row:
            pairs.setdefault(name, {})[text, cell] = 0
    for name, scores in pairs.items():
        texts, cells = zip(*scores, strict=True)
        found = log_probs(system.network_of(leg), Path.of(leg.target, name), texts, cells)
        pairs[name] = dict(zip(scores, found, strict=True))
    return [
        sum(pairs[name][text, cell] for name, cell in row)
        for text, row in zip(written, rows, strict=True)
    ]


def reranked(beam: Beam, table: np.ndarray, weights: Weights) -> Beam:
    """The beam by merit. Each then scores the log of its share, which needs no length penalty.

    They share out the probability that the edge gave them all, since a right one may be missing.
    Where other models propose too, the edge cannot tell that.
    """
    merits = table @ np.array(list(weights.values()))
    shares = merits - np.logaddexp.reduce(merits)
    total = 1 if is_shared(weights) else sum(output.probability for output in beam)
    chances = (np.exp(shares) * total).tolist()
    return [
        replace(beam[n], length=1, bonus=shares[n] - beam[n].log_prob, probability=chances[n])
        for n in np.argsort(-shares, kind="stable")
    ]
