"""People's names from Wikidata in three scripts (Merhav and Ash 2018)."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES
from sigmagraph.errors import UserError

from .public import Public, tab_separated


@SOURCES.add
class Names(Public):
    """The names that have all three scripts, each in its most frequent spelling.

    The publisher splits each script on its own, so one's test names are another's training
    names. All parts are therefore joined here, and the graph file divides them afresh.
    """

    home = "https://github.com/steveash/NETransliteration-COLING2018"

    kind: str = "names"

    def columns(self) -> Sequence[str]:
        return "latin", "cyrillic", "katakana"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        cyrillic, katakana = (self._spellings(data_dir, name) for name in ("russian", "katakana"))
        for name in sorted(cyrillic.keys() & katakana.keys()):
            yield {"latin": name, "cyrillic": cyrillic[name], "katakana": katakana[name]}

    def _spellings(self, data_dir: Path | None, script: str) -> dict[str, str]:
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for part in 64, 16, 20:
            path = self.find(data_dir, f"wd_{script}_{part}", "", "names", "data")
            for name, spaced, count in tab_separated(path, 3):
                if not count.strip().isdecimal():
                    raise UserError(f"{path}: the count of '{name}' is {count!r}, not a number")
                counts[name][spaced.replace(" ", "")] += int(count)
        return {name: max(sorted(seen), key=seen.__getitem__) for name, seen in counts.items()}
