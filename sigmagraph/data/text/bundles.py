"""Bundles of tags, such as `V;PST;3;SG`, which say what to make of another text."""

import re
from collections.abc import Sequence
from statistics import fmean

from sigmagraph.data.text.spelling import is_spaced
from sigmagraph.data.text.tokenizers import TOKENIZERS, Tokenizer

MOST_TAGS = 300
_TAG = re.compile(r"(?:(?<![^\s;,|])-)?(?:\([^()]*\)|[^\s;,|.:+_-])+")  # -DEF is not +DEF


@TOKENIZERS.add
class Tags(Tokenizer):
    """The tags of a bundle, as a set. What stands in round brackets stays with its tag.

    >>> Tags().split("V;PST;3;SG") == Tags().split("3.SG, PST|V"), Tags().split("V;NOM(1,SG)")
    (True, ['NOM(1,SG)', 'V'])
    """

    kind: str = "tags"

    def split(self, text: str) -> list[str]:
        return sorted(set(_TAG.findall(text)))

    def join(self, tokens: Sequence[str]) -> str:
        return ";".join(tokens)


def are_unimorph(texts: Sequence[str]) -> bool:
    """Whether most texts are capitals between semicolons, which shows in a single one."""
    return 2 * sum(";" in text and text.isupper() and " " not in text for text in texts) > len(
        texts
    )


def are_bundles(texts: Sequence[str], recurring: float = 3) -> bool:
    """Whether texts are made of a few tags, each of which is in so many, but only once in each.

    >>> [are_bundles([text] * 3) for text in ("N;PL", "past", "tʰ a ŋ", "run and run")]
    [True, True, False, False]
    """
    if are_unimorph(texts):
        return True
    bundles = list(map(_TAG.findall, texts))
    kinds = {tag for tags in bundles for tag in tags}
    if not 0 < len(kinds) <= min(MOST_TAGS, sum(map(len, bundles)) / recurring):
        return False
    phones = is_spaced(texts) and not "".join(kinds).isupper()
    return fmean(len(set(tags)) == len(tags) for tags in bundles) > 0.9 and not phones


def lemma_first(first: Sequence[str], second: Sequence[str]) -> bool:
    """Of two columns, whether the first has the lemmas: it has, unless the second repeats more."""
    repeats = [len(texts) / max(1, len(set(texts))) for texts in (first, second)]
    return repeats[1] < 1.25 * repeats[0]
