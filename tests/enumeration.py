"""Every path and every tree, listed the slow way."""

from itertools import product

import torch


def all_trees(words):
    """As nested pairs."""
    if len(words) == 1:
        return [words[0]]
    cuts = range(1, len(words))
    return [pair for n in cuts for pair in product(all_trees(words[:n]), all_trees(words[n:]))]


def brackets(tree, top=True):
    if not isinstance(tree, tuple):
        return f"( {tree} )" if top else str(tree)
    return f"( {brackets(tree[0], False)} {brackets(tree[1], False)} )"


def size(tree):
    return size(tree[0]) + size(tree[1]) if isinstance(tree, tuple) else 1


def spans(tree, first=0):
    """Each node's first word and its number of further words, as a table of spans has them."""
    if not isinstance(tree, tuple):
        return [(first, 0)]
    return [(first, size(tree) - 1), *spans(tree[0], first), *spans(tree[1], first + size(tree[0]))]


def indicators(words, room=None):
    """[trees, room, room]: the spans of every tree."""
    trees = all_trees(range(words))
    table = torch.zeros(len(trees), room or words, room or words, dtype=torch.float64)
    for number, tree in enumerate(trees):
        for span in spans(tree):
            table[number, *span] = 1
    return table


def labellings(tree, words, rules):
    """Each way to give a tree over the places of `words` its symbols: the root's, and the score."""
    nonterminals = len(rules)
    if not isinstance(tree, tuple):
        return list(enumerate(words[tree]))
    below = product(labellings(tree[0], words, rules), labellings(tree[1], words, rules))
    return [
        (parent, rules[parent, b, c] + left + right)
        for (b, left), (c, right) in below
        for parent in range(nonterminals)
    ]
