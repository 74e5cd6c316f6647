"""Sentences from a small grammar of English, with all that a model might find hidden in them."""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import ascii_lowercase
from typing import Annotated, Literal

from pydantic import Field

from sigmagraph.config.options import Count
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES, Source

# Each alternative has its weight. Text can show that something is a phrase only if it stands in
# more than one place, so all do here but the relative clause.
RULES: dict[str, dict[str, float]] = {
    "S": {"NP VP": 1},
    "NP": {"Det N": 6, "Name": 1, "Pronoun": 1},
    "N": {"Noun": 6, "Adjective N": 2, "Noun PP": 1.5, "Noun Clause": 0.5},
    "Clause": {"Relative VP": 1},
    "VP": {"Intransitive": 2, "Transitive NP": 5, "Moving PP": 2, "Saying S": 1},
    "PP": {"Preposition NP": 1},
}
SHARED = {
    "Det": "the a every this some",
    "Name": "john mary felix zoe quentin",
    "Pronoun": "somebody nobody",
    "Relative": "which who",
    "Preposition": "near behind with past over",
    "Saying": "says knows thinks hopes",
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
LONGEST = 14  # words


@SOURCES.add
class Sentences(Source):
    """Distinct sentences, with their trees, their words' tags, their topics and a cipher."""

    kind: str = "sentences"
    count: Annotated[int, Field(gt=0, le=100_000)] = 5000
    topics: Literal[1, 2, 3] = 1  # a sentence takes its nouns, adjectives and verbs from one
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
            topic, tagged = rng.choice(list(TOPICS)[: self.topics]), list[tuple[str, str]]()
            tree = phrase("S", SHARED | TOPICS[topic], tagged)
            text, tags = map(" ".join, zip(*tagged, strict=True))
            if len(tagged) <= LONGEST and text not in seen:
                seen.add(text)
                cipher = text.translate(KEY)
                yield {"text": text, "tree": tree, "tags": tags, "topic": topic, "cipher": cipher}
