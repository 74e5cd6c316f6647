"""Checking that texts have the shape that their language states: a grammar's, or a tree's."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np

from sigmagraph.data.batches import Sequences
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.language import Language
from sigmagraph.data.text.trees import is_labelled, read_tree
from sigmagraph.errors import UserError

log = logging.getLogger(__name__)

CHECKED = 1000  # texts of a corpus, against a grammar


def check_grammars(
    ids: Mapping[str, Mapping[str, Sequences]], languages: Mapping[str, Language]
) -> None:
    """Refuse a grammar that allows no text, and warn of training texts that break one."""
    for name, language in languages.items():
        if not (grammar := language.grammar):
            continue
        for pattern in grammar.unmatched:
            raise UserError(
                f"languages.{name}.grammar: {pattern} matches no token of its training text. "
                f"List those that it stands for under languages.{name}.tokens"
            )
        if grammar.shortest > language.limit:
            raise UserError(
                f"languages.{name}.grammar allows no text of up to {language.limit} of its tokens"
            )
        for corpus, sequences in ((c, ids[c][name]) for c in ids if name in ids[c]):
            texts = [sequences[row].tolist() for row in np.flatnonzero(sequences.lengths)[:CHECKED]]
            if broken := [text for text in texts if not grammar.accepts(text)]:
                log.warning(
                    f"corpus '{corpus}': {len(broken):,} of {len(texts):,} {name} texts break its "
                    f"grammar, so no edge can write them, as {language.decode(broken[0])!r:.80}"
                )


def check_trees(corpora: Sequence[Corpus], languages: Mapping[str, Language]) -> None:
    """Refuse a tree that has more or fewer words than the text beside it."""
    for name, language in languages.items():
        over = language.options.latent and language.options.latent.trees
        for corpus in (c for c in corpora if over and {name, over} <= c.texts.keys()):
            for tree, text in zip(corpus.texts[name], corpus.texts[str(over)], strict=True):
                # Trees that are only scored against may have labels of any kind.
                ways = [is_labelled(tree)] + [False, True] * (corpus.split != "train")
                counts = [len(read_tree(tree, labelled)[0]) for labelled in ways]
                if tree and text and (words := len(languages[str(over)].split(text))) not in counts:
                    raise UserError(
                        f"corpus '{corpus.name}': the tree {tree!r:.80} has {counts[0]} words, and "
                        f"its text {words} tokens. Write a bracket that is a word as -LRB- or "
                        "-RRB-, labels in capitals, and a space after a bracket that has no label."
                    )
