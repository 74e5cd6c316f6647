"""Compiling the decoder's C kernel when it is first needed. Without a compiler there is none."""

import ctypes
import logging
import os
import shlex
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

log = logging.getLogger(__name__)

_REALS = {torch.float32: "float", torch.float64: "double"}


@cache
def kernel(dtype: torch.dtype) -> ctypes.CDLL | None:
    """It takes about a second, and is not stored: it is made for this very processor."""
    if dtype not in _REALS:
        return None
    compiler, source = (
        shlex.split(os.environ.get("CC") or "cc"),
        Path(__file__).with_name("stepwise.c"),
    )
    flags = (
        "-O2",
        "-march=native",
        "-fno-strict-aliasing",
        "-shared",
        "-fPIC",
        f"-DREAL={_REALS[dtype]}",
    )
    try:
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            library = str(Path(folder, "stepwise.so"))
            line = [*compiler, *flags, str(source), "-o", library, "-lm"]
            subprocess.run(line, check=True, stdin=subprocess.DEVNULL, capture_output=True)
            return ctypes.CDLL(library)
    except (OSError, subprocess.CalledProcessError):
        log.debug("there is no C compiler that works, so generation runs in plain torch")
        return None
