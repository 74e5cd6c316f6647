"""Sentences from a small grammar of English, with all that a model might find hidden in them."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated

from pydantic import Field

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

RULES = {  # each alternative with its weight
    "S": {"NP VP": 1},
    "NP": {"Det N": 6, "Name": 1, "Pronoun": 1},
    "N": {"Noun": 6, "Adjective N": 2, "Noun Of": 1, "Noun Clause": 1},
    "Of": {"Linker NP": 1},
    "Clause": {"Relative VP": 1},
    "VP": {"Intransitive": 2, "Transitive NP": 5, "Moving PP": 2, "Saying That": 1},
    "PP": {"Preposition NP": 1},
    "That": {"Complementizer S": 1},
}
SHARED = {
    "Det": "the a every this some",
    "Name": "john mary felix zoe quentin",
    "Pronoun": "she he somebody",
    "Linker": "of with",
    "Relative": "which who",
    "Preposition": "into towards past over",
    "Complementizer": "that whether",
    "Saying": "says knows asks wonders",
}
TOPICS = {
    "farm": {
        "Noun": "fox goose farmer horse lamb pig barn tractor",
        "Adjective": "lazy brown muddy woolly",
        "Intransitive": "sleeps grazes bleats",
        "Transitive": "feeds chases milks bites",
        "Moving": "jumps trots",
    },
    "sea": {
        "Noun": "sailor whale ship jellyfish captain wave anchor squid",
        "Adjective": "salty blue huge wet",
        "Intransitive": "sinks floats drowns",
        "Transitive": "catches tows rescues swallows",
        "Moving": "swims drifts",
    },
    "court": {
        "Noun": "queen judge knight jester king bishop castle guard",
        "Adjective": "royal wise proud exiled",
        "Intransitive": "reigns kneels bows",
        "Transitive": "pardons crowns betrays obeys",
        "Moving": "rides marches",
    },
}
KEY = str.maketrans(ascii_lowercase, "qwertyuiopasdfghjklzxcvbnm")
LONGEST = 20  # words


@SOURCES.add
class Sentences(Source):
    """Distinct sentences, with their trees, their words' tags, their topics and a cipher."""

    kind: str = "sentences"
    count: Annotated[int, Field(gt=0, le=100_000)] = 5000
    seed: Count = 0

    def columns(self) -> Sequence[str]:
        return "text", "tree", "tags", "topic", "cipher"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        rng, seen = random.Random(self.seed), set[str]()

        def phrase(symbol: str, words: dict[str, str], tagged: list[tuple[str, str]]) -> str:
            if symbol in words:
                tagged.append((rng.choice(words[symbol].split()), symbol))
                return tagged[-1][0]
            [parts] = rng.choices(list(RULES[symbol]), list(RULES[symbol].values()))
            trees = [phrase(part, words, tagged) for part in parts.split()]
            return f"( {' '.join(trees)} )" if trees[1:] else trees[0]

        while len(seen) < self.count:
            topic, tagged = rng.choice(list(TOPICS)), list[tuple[str, str]]()
            tree = phrase("S", SHARED | TOPICS[topic], tagged)
            text, tags = map(" ".join, zip(*tagged, strict=True))
            if len(tagged) <= LONGEST and text not in seen:
                seen.add(text)
                cipher = text.translate(KEY)
                yield {"text": text, "tree": tree, "tags": tags, "topic": topic, "cipher": cipher}
