"""A pretrained model's tokenizer, as `transformers` runs it. Needs the `pretrained` extra."""

import base64
import io
import warnings
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple, Self
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile, ZipInfo

from pydantic import Field

from sigmagraph.data.text.subwords import Subwords
from sigmagraph.data.text.tokenizers import TOKENIZERS
from sigmagraph.data.text.vocabulary import UNKNOWN
from sigmagraph.errors import UserError, needing

Side = Literal["source", "target"]
SIDES: tuple[Side, Side] = "source", "target"


@contextmanager
def quietly() -> Iterator[Any]:
    """Gives `transformers`, without its progress bars and its advice."""
    with needing("pretrained"), warnings.catch_warnings():
        import transformers

        transformers.logging.disable_progress_bar()
        warnings.filterwarnings("ignore", "Recommended: pip install")  # which is then never used
        yield transformers


@contextmanager
def fetching(name: str) -> Iterator[Any]:
    """The same, around loading a model or its tokenizer from the hub or a folder."""
    try:
        with quietly() as transformers:
            yield transformers
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        where = "that folder" if Path(name).is_dir() else "the hub, and no folder has that name"
        raise UserError(f"the model {name} cannot be loaded from {where}: {reason}") from None


@TOKENIZERS.add
class PretrainedTokenizer(Subwords):
    """A pretrained model's tokenizer. The run keeps its files.

    What the model has no token for stays as it is spelled, so it can be named, carried or added.
    """

    kind: str = "pretrained"
    name: str  # the model's, on the hub or a folder
    side: Side = "source"  # a Marian model splits what it writes otherwise than what it reads
    letters: bool = False  # whether what it has no token for falls into single letters
    learned: str = Field(default="", repr=False)  # its files, zipped and in base 64; set by `fit`

    def fit(self, texts: Iterable[str]) -> Self:
        return self.model_copy(update={"learned": self.learned or _fetched(self.name)})

    @property
    def backend(self) -> Any:
        """The tokenizer of `transformers`."""
        return _opened(self.learned).backend

    @property
    def two_sided(self) -> bool:
        """Whether `side` matters."""
        return hasattr(self.backend, "spm_target")

    def inventory(self) -> dict[str, int]:
        return _opened(self.learned).ids

    def split(self, text: str) -> list[str]:
        backend, ids, special = _opened(self.learned)
        plainly = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        if self.two_sided:
            tokens = getattr(backend, f"spm_{self.side}").encode(text, out_type=str)
        elif backend.is_fast:
            [encoding] = backend(text, **plainly).encodings
            places = zip(encoding.ids, encoding.tokens, encoding.offsets, strict=True)
            unknown = backend.unk_token_id
            tokens = [text[a:b].strip() or " " if n == unknown else t for n, t, (a, b) in places]
        else:
            tokens = backend.tokenize(text, split_special_tokens=True)

        def pieces(token: str) -> Iterable[str]:
            """`</s>` in a text is text, though a unigram model has it among its pieces."""
            return token if token in special or (self.letters and token not in ids) else [token]

        return [piece for token in tokens for piece in pieces(token)]

    def join(self, tokens: Sequence[str]) -> str:
        backend, _, special = _opened(self.learned)
        unknown = backend.unk_token or UNKNOWN
        kept = [unknown if t == UNKNOWN else t for t in tokens if t and t not in special]
        text = str(backend.convert_tokens_to_string(kept))
        return text.replace(unknown, UNKNOWN) if UNKNOWN in tokens else text


class _Opened(NamedTuple):
    backend: Any
    ids: dict[str, int]
    special: set[str]  # tags and sentinels, which spell nothing


def _fetched(name: str) -> str:
    with fetching(name) as transformers, TemporaryDirectory() as folder:
        backend = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        backend.save_pretrained(folder)
        with ZipFile(packed := io.BytesIO(), "w") as archive:
            for file in sorted(filter(Path.is_file, Path(folder).iterdir())):
                archive.writestr(ZipInfo(file.name), file.read_bytes(), ZIP_DEFLATED)  # undated
    return base64.b64encode(packed.getvalue()).decode()


@lru_cache(8)
def _opened(learned: str) -> _Opened:
    with quietly() as transformers, TemporaryDirectory() as folder:
        try:
            ZipFile(io.BytesIO(base64.b64decode(learned))).extractall(folder)
        except (BadZipFile, zlib.error):
            raise ValueError("its tokenizer is damaged") from None
        backend = transformers.AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    ids = dict(sorted(backend.get_vocab().items(), key=lambda item: item[1]))
    return _Opened(backend, ids, set(backend.all_special_tokens))
