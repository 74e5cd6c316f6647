"""What is chosen for each language: its tokenizer, its vocabulary and its limits."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cache, partial
from itertools import groupby
from typing import Any

import networkx as nx

from sigmagraph.data.text.bundles import Tags, are_bundles, are_unimorph
from sigmagraph.data.text.spelling import RELATED, copied, is_spaced, kinship
from sigmagraph.data.text.subwords import Subwords
from sigmagraph.data.text.tokenizers import Pattern, Words
from sigmagraph.data.text.trees import MOST_WORDS
from sigmagraph.edges.structured.base import Generative
from sigmagraph.edges.structured.hmm import Hmm
from sigmagraph.edges.structured.pcfg import Pcfg
from sigmagraph.errors import UserError
from sigmagraph.graph.routes import AUTO
from sigmagraph.planning.choices import Choice
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.defaults.sample import NEAR_COPIES, Row, Sample
from sigmagraph.planning.defaults.tokenizers import best_tokenizers

log = logging.getLogger(__name__)

COPIED = 0.03, 0.25  # the least `copied` share of words, and of smaller tokens
SHARED = "shared"  # the vocabulary of relatives
HMM_TOKENS = 10_000
GRAMMAR_WORDS = 64  # the inside algorithm's cost grows with the cube of this

Tokens = list[str]


def bundles(experiment: Experiment, sample: Sample, old: Collection[str]) -> Iterator[Choice]:
    """The languages of tags that the routes only read, or that stand beside two of like words."""
    paths = experiment.named_paths
    sides = {name for path in paths if path.is_multi_source for name in path.sources}
    sides -= {name for path in paths for name in path.stops}
    if experiment.routes.keys() == {AUTO} and experiment.edges.keys() == {"all"}:
        for name in experiment.written if len(experiment.languages) == 3 else ():
            first, *second = (other for other in experiment.written if other != name)
            pairs = [pair for other in second for pair in sample.pairs(first, other)]
            if pairs and (kinship(pairs) > RELATED or are_unimorph(sample.texts(name))):
                sides.add(name)
    for name in sorted(sides.intersection(experiment.written).difference(old)):
        texts, tokenizer = sample.texts(name), experiment.languages[name].tokenizer
        whole = not tokenizer or isinstance(tokenizer, Words | Pattern | Tags)
        tags = whole and (
            are_unimorph(texts) or (are_bundles(texts) and sample.kinship[name] < RELATED)
        )
        if tags and not _order_matters(name, sample.rows(name)):
            yield Choice([f"languages.{name}.bundle"], True, "its texts are sets of tags")


def _order_matters(name: str, rows: Sequence[Row]) -> bool:
    """Whether some text's tags in another order give it another translation."""
    seen: dict[tuple[str, ...], list[Row]] = {}
    for row in rows:
        for other in row.keys() - {name}:
            seen.setdefault((other, row[other], *Tags().split(row[name])), []).append(row)
    return any(
        a[name] != b[name] and {**a, name: ""} != {**b, name: ""}
        for a, *others in seen.values()
        for b in others
    )


def tokenizers(experiment: Experiment, sample: Sample, old: Collection[str]) -> Iterator[Choice]:
    """One for each new language: that which its edges need, or else that which suits its texts."""
    best = cache(partial(best_tokenizers, sample))
    for name in (name for name in experiment.written if name not in {*old, *experiment.bundles}):
        key = [f"languages.{name}.tokenizer"]
        if needed := _needed_tokenizer(name, experiment, sample):
            yield Choice(key, *needed)
        elif sample.rows(name) and not experiment.languages[name].tokenizer:
            options, units, _ = best()[name]
            yield Choice(key, options, f"its texts are best described as {units}")


def _needed_tokenizer(name: str, experiment: Experiment, sample: Sample) -> tuple[Any, str] | None:
    learned = experiment.graph().edges - experiment.fixed
    hops = sorted((hop for hop in learned if name in hop), key=lambda hop: (hop[1] != name, hop))
    if hops and experiment.pretrained.keys() >= set(hops):
        model = experiment.pretrained[hops[0]]
        tokenizer: dict[str, object] = {"kind": "pretrained", "name": model.name}
        tokenizer |= {"side": "target"} if hops[0][1] == name else {}
        return tokenizer | ({"letters": True} if model.add_letters else {}), "it is the model's"
    if experiment.languages[name].grammar or any(name == hop[1] for hop in experiment.fixed):
        return "word", "a grammar or a function writes it"
    structured = [hop for hop in hops if hop in experiment.structured]
    for hop in structured:
        if set(hop) <= set(experiment.written) and not sample.pairs(*hop):
            spaced = _has_spaced_signs(sample.texts(name))
            return "word" if spaced else "char", "a cipher stands for letters or phones"
    if any(hop[0] == name and hop[1] not in experiment.written for hop in structured):
        return "word", "its words are what gets a class or a place in a tree"
    return None


def _has_spaced_signs(texts: Sequence[str]) -> bool:
    """Whether spaces part single signs, and not words.

    >>> [_has_spaced_signs([text]) for text in ("12 7 12", "△ ○ △", "tʰ a ŋ", "△○ △○△", "12071")]
    [True, True, True, False, False]
    """
    tokens = " ".join(texts).split()
    signs = sum(len(token) <= (3 if token.isdecimal() else 1) for token in tokens)
    return is_spaced(texts) or signs > max(0.9 * len(tokens), 1.5 * len(texts))


def limits(experiment: Experiment, sample: Sample, old: Collection[str]) -> Iterator[Choice]:
    """Those of languages under an hmm or a parser. Where two edges differ, the later rule holds."""
    written, wanted = experiment.written, dict[tuple[str, str], tuple[int, str]]()
    models = {hop: model for hop, model in experiment.structured.items() if hop[0] in written}
    for hop in (hop for hop, model in models.items() if isinstance(model, Hmm)):
        for name in set(hop).intersection(written):
            if all(
                edge in experiment.generative for edge in experiment.graph().edges if name in edge
            ):
                wanted[name, "max_length"] = HMM_TOKENS, "an hmm can read long texts"
    for (source, target), model in models.items():
        if target not in written and isinstance(model, Generative):
            wanted[source, "min_count"] = 2, "the rarest words teach what unknown ones are like"
        if target not in written and not isinstance(model, Hmm):
            most = GRAMMAR_WORDS if isinstance(model, Pcfg) else MOST_WORDS
            wanted[source, "max_length"] = most, "longer texts take too long to parse"
    for (name, key), (value, reason) in sorted(wanted.items()):
        if name not in old:
            yield Choice([f"languages.{name}.{key}"], value, reason)


def vocabularies(experiment: Experiment, sample: Sample, old: Collection[str]) -> Iterator[Choice]:
    """One for the languages of a pretrained model, for relatives, and where pairs copy tokens."""
    languages, groups = experiment.languages, nx.Graph()
    new = [name for name in experiment.written if name not in {*old, *experiment.bundles}]
    by_model: dict[tuple[str, bool], list[str]] = {}
    for name in new:
        if (tokenizer := languages[name].tokenizer) and tokenizer.kind == "pretrained":
            options = tokenizer.model_dump()
            by_model.setdefault((options["name"], options["letters"]), []).append(name)
    for names in by_model.values():
        nx.add_path(groups, names)
    # A language that another names as its vocabulary keeps that one.
    named = {options.vocabulary for options in languages.values()}
    free = set(new).difference(*by_model.values(), *experiment.structured, *experiment.fixed)
    joinable = all(languages[name].vocabulary == SHARED and not experiment.freeze for name in old)
    if together := sample.are_relatives and joinable and free == set(new):
        nx.add_path(groups, new)
    groups.add_nodes_from(free)
    for a, b in sample.paired:
        if {a, b} <= free and not nx.has_path(groups, a, b):
            pairs = tokens_of(experiment, sample, a, b)[:300]
            kinds = {(languages[name].tokenizer or Words()).kind for name in (a, b)}
            alike = len(kinds) == 1 and min(sample.kinship[a], sample.kinship[b]) > NEAR_COPIES
            if (
                alike
                or sample.inflection
                or (pairs and copied(pairs) > COPIED[not kinds <= {"word", "pattern"}])
            ):
                groups.add_edge(a, b)
    for group in nx.connected_components(groups):
        if len(names := [name for name in new if name in group]) > 1 or together:
            shared = SHARED if together else names[0]
            wanted = {name: name if name in named else shared for name in names}
            for vocabulary, some in groupby(names, wanted.get):
                keys = [f"languages.{name}.vocabulary" for name in some]
                yield Choice(keys, vocabulary, "they have tokens in common")


def tokens(experiment: Experiment, name: str, text: str) -> Tokens:
    """A text's tokens. Subwords are not learned yet, so they are words."""
    options = experiment.languages[name]
    tokenizer = None if isinstance(options.tokenizer, Subwords) else options.tokenizer
    return (tokenizer or Words()).split(options.fold(text))


def tokens_of(
    experiment: Experiment, sample: Sample, source: str, target: str
) -> list[tuple[Tokens, Tokens]]:
    """A sample of two languages' pairs, as tokens."""
    texts = sample.pairs(source, target)
    pairs = ((tokens(experiment, source, a), tokens(experiment, target, b)) for a, b in texts)
    return [pair for pair in pairs if all(pair)]


def check(experiment: Experiment, sample: Sample) -> None:
    """Refuse leaves that are too many for a tree, and name texts that an hmm would misread."""
    for options in experiment.languages.values():
        leaves = options.latent and options.latent.trees
        if leaves and experiment.languages[leaves].max_length > MOST_WORDS:
            raise UserError(f"languages.{leaves}.max_length: a tree has at most {MOST_WORDS} words")
    for source, target, *_ in experiment.explaining:
        if not isinstance(experiment.structured[source, target], Hmm):
            continue
        lengths = Counter(map(len, " ".join(sample.texts(source)).split()))
        for length, count in lengths.most_common(target in experiment.written):
            if length > 3 and count > max(20, 0.8 * lengths.total()):
                log.warning(
                    f"{source} comes in groups of {length}, but an hmm reads a space as a sign. "
                    f"Remove the spaces from the texts of both {source} and {target}."
                )
        pairs = tokens_of(experiment, sample, source, target)
        if uneven := sum(len(a) != len(b) for a, b in pairs):
            log.warning(
                f"an hmm writes one {target} token for each of {source}, so it reads pairs that "
                f"differ in length as unpaired text: {uneven:,} of the {len(pairs):,} looked at"
            )
