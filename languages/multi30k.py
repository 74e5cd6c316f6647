"""Multi30k (Elliott et al. 2016, 2017): captions of pictures in English, German and French."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from sigmagraph.data.io.parts import read_aligned
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES

from .public import Public

_SUFFIXES = {"english": "en", "german": "de", "french": "fr"}


@SOURCES.add
class Multi30k(Public):
    """Multi30k: image captions in English, German and French."""

    home = "https://github.com/multi30k/dataset"

    kind: str = "multi30k"
    part: str = "train"  # or val, test_2016_flickr, ...

    def columns(self) -> Sequence[str]:
        return list(_SUFFIXES)

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        folders = "", "multi30k", "raw", "task1/raw", "data/task1/raw"
        return read_aligned(
            {
                language: [self.find(data_dir, f"{self.part}.{suffix}", *folders)]
                for language, suffix in _SUFFIXES.items()
            }
        )
