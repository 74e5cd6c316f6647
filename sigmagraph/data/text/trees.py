"""Trees over a text: as brackets for people, and as a row of tokens for models.

The tokens are the words, with a height between each two: the number of merges that come before
the one that closes this gap. So `( a ( b c ) )` is `a 1 b 0 c`, and the highest gap is the root.
"""

import re
from collections.abc import Sequence
from typing import Literal

from sigmagraph.data.text.normalisation import lower
from sigmagraph.data.text.tokenizers import TOKENIZERS, Tokenizer
from sigmagraph.errors import UserError

MOST_WORDS = 128
HEIGHTS = [f"height {n}" for n in range(MOST_WORDS - 1)]  # no leaf has a space
Span = tuple[int, int]
"""The places of a constituent's first word, and of the one after its last."""
Tree = tuple[list[str], set[Span]]

_PIECE = re.compile(r"[()]|[^\s()]+")
_LABEL = re.compile(r"\([^\s()]+")
_TRACE = re.compile(r"\(-NONE-\s[^()]*\)")  # a word that is not in the text
_ESCAPED = str.maketrans({"(": "-LRB-", ")": "-RRB-"})  # as in the Penn Treebank


def leaf(token: str) -> str:
    """A token as it is spelled inside brackets."""
    return re.sub(r"\s", "\N{OPEN BOX}", token.translate(_ESCAPED)) or "\N{EMPTY SET}"


def is_labelled(text: str) -> bool:
    """Whether its brackets, but for the outermost, all touch a label without a small letter.

    >>> [is_labelled(each) for each in ("( (S (NP a) (. .)))", "(I (like it))", "( A ( B C ) )")]
    [True, False, False]
    """
    labels = _LABEL.findall(text)
    return len(labels) >= max(2, text.count("(") - 1) and "".join(labels).isupper()


def read_tree(text: str, labelled: bool = False) -> Tree:
    """A tree's words, and the spans of its brackets. A label is what touches an opening bracket.

    >>> read_tree("(S (NP a b) c)", labelled=True) == (["a", "b", "c"], {(0, 2), (0, 3)})
    True
    """
    words, spans, opened = list[str](), set[Span](), list[int]()
    for piece in _PIECE.findall(_LABEL.sub("(", _TRACE.sub("", text)) if labelled else text):
        if piece == "(":
            opened.append(len(words))
        elif piece != ")":
            words.append(piece)
        elif opened:
            spans.add((opened.pop(), len(words)))
        else:
            raise UserError(f"the tree {text!r:.80} closes a bracket that it has not opened")
    if opened:
        raise UserError(f"the tree {text!r:.80} leaves a bracket open; a tree must be one text")
    return words, spans


def spans_of(heights: Sequence[float]) -> list[Span]:
    """For each gap, the constituent that it splits. Of equal gaps, the left one is higher.

    >>> spans_of([1, 0]), spans_of([0, 0])
    ([(0, 3), (1, 3)], [(0, 3), (1, 3)])
    """
    starts, ends, rising = [], [len(heights) + 1] * len(heights), list[int]()
    for gap, height in enumerate(heights):
        while rising and heights[rising[-1]] < height:
            ends[rising.pop()] = gap + 1
        starts.append(rising[-1] + 1 if rising else 0)
        rising.append(gap)
    return list(zip(starts, ends, strict=True))


@TOKENIZERS.add
class Brackets(Tokenizer):
    """The tokenizer of a language of trees. A bracket with more than two parts branches right.

    >>> Brackets().join(Brackets().split("((a b) c d)"))
    '( ( a b ) ( c d ) )'
    """

    kind: str = "brackets"
    lowercase: bool | Literal["turkish"] = False  # as the language that the trees are over

    def split(self, text: str) -> list[str]:
        words, spans = read_tree(text, is_labelled(text))
        if self.lowercase:
            words = [lower(word, self.lowercase == "turkish") for word in words]
        depths = [0] * (len(words) - 1)
        for start, end in (span for span in spans if span[1] > span[0]):
            depths[start : end - 1] = [depth - 1 for depth in depths[start : end - 1]]
        binary = spans_of(depths)
        # In the order of a shift-reduce parser: by their ends, and the inner ones first.
        order = sorted(range(len(binary)), key=lambda gap: (binary[gap][1], -gap))
        tokens = [token for word in words for token in (word, "")][:-1]
        for height, gap in enumerate(order):
            tokens[2 * gap + 1] = f"height {height}"
        return tokens

    def join(self, tokens: Sequence[str]) -> str:
        words = list(tokens[::2])
        heights = [int(gap.split()[1]) if " " in gap else 0 for gap in tokens[1:-1:2]]
        for start, end in spans_of(heights) or [(0, 1)] * len(words):
            words[start] = f"( {words[start]}"
            words[end - 1] += " )"
        return " ".join(words)
