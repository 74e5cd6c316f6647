"""Compiling the decoder's C kernel when it is first needed. Without a compiler there is none."""

import ctypes
import hashlib
import logging
import os
import platform
import shlex
import shutil
import subprocess
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

log = logging.getLogger(__name__)

SOURCE = Path(__file__).with_name("stepwise.c")
CACHE = SOURCE.with_name("__pycache__")
GROUP = 128  # rows that the kernel takes together

Argument = torch.Tensor | ctypes.Array | int | None

_REALS = {torch.float32: "float", torch.float64: "double"}
_VECTORS = torch.backends.cpu.get_cpu_capability()
_FLAGS = {"AVX2": ["-mavx2", "-mfma"], "AVX512": ["-mavx512f", "-mavx512dq", "-mfma"]}
LANE_BYTES = 64 if _VECTORS == "AVX512" else 32


@cache
def kernel(dtype: torch.dtype) -> ctypes.CDLL | None:
    """Compiling takes a second or two, so the result is kept where Python keeps its bytecode."""
    if dtype not in _REALS:
        return None
    line = [
        *shlex.split(os.environ.get("CC") or "cc"),
        *("-O2", "-funroll-loops", "-fno-strict-aliasing", "-shared", "-fPIC"),
        *_FLAGS.get(_VECTORS, ()),
        *(f"-DREAL={_REALS[dtype]}", f"-DLANE_BYTES={LANE_BYTES}", f"-DGROUP_ROWS={GROUP}"),
    ]
    recipe = _digest(SOURCE.read_bytes() + repr([line, platform.machine()]).encode())

    def place_of(library: Path) -> Path:
        """Named for its bytes too, since loading a damaged library kills the process."""
        return CACHE / f"stepwise.{recipe}.{_digest(library.read_bytes())}.so"

    for kept in CACHE.glob(f"stepwise.{recipe}.*.so"):
        with suppress(OSError):
            if kept == place_of(kept):
                return ctypes.CDLL(str(kept))
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            library = Path(folder, "stepwise.so")
            line += [str(SOURCE), "-o", str(library), "-lm"]
            subprocess.run(line, check=True, stdin=subprocess.DEVNULL, capture_output=True)
            with suppress(OSError):  # the package may be read-only
                CACHE.mkdir(exist_ok=True)
                kept = place_of(library)
                Path(shutil.copy(library, kept.with_suffix(f".{os.getpid()}"))).replace(kept)
            return ctypes.CDLL(str(library))
    except (OSError, subprocess.CalledProcessError):
        _warn_once(line[0])
        return None


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


@cache
def _warn_once(compiler: str) -> None:
    log.warning(
        f"the C compiler `{compiler}` is missing or does not work, so transformers generate "
        "text more slowly. Install one, or name it in CC."
    )


def suits_kernel(width: int) -> bool:
    """The kernel has one thread, so a wide model on many is better off without it."""
    return width * min(torch.get_num_threads(), 16) <= 1024


def bound(name: str, dtype: torch.dtype, *arguments: Argument) -> Callable[..., None]:
    """A function of the kernel with its first arguments, whose tensors must outlive it."""
    return partial(getattr(kernel(dtype), name), *map(_in_c, arguments))


def call(name: str, dtype: torch.dtype, *arguments: Argument) -> None:
    """Call one of the kernel's functions. Tensors must be contiguous, for it checks nothing."""
    bound(name, dtype, *arguments)()


def _in_c(argument: Argument) -> object:
    if isinstance(argument, int):
        return ctypes.c_long(argument)
    return ctypes.c_void_p(argument.data_ptr()) if isinstance(argument, torch.Tensor) else argument
