"""Forked copies of this process. Weights go to them, and gradients come back, in shared memory."""

import logging
import mmap
import os
import pickle
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

import torch
from torch import Tensor

from sigmagraph.errors import Failure

Gradients = dict[int, Tensor]
"""By a weight's number. Unused weights have none."""


def take_gradients(weights: Sequence[Tensor]) -> Gradients:
    """The weights' gradients, which they then no longer have."""
    gradients = {
        number: weight.grad for number, weight in enumerate(weights) if weight.grad is not None
    }
    for number in gradients:
        weights[number].grad = None
    return gradients


class Worker:
    """A process that calls `function` when asked, one call at a time.

    It has the `read` weights as `refresh` last left them, and takes the gradients of the `trained`.
    """

    def __init__(
        self, function: Callable[..., Any], read: Sequence[Tensor], trained: Sequence[Tensor]
    ) -> None:
        self._copies = dict(zip(read, _shared(read), strict=True))
        self._gradients = _shared(trained)
        self._pipe, theirs = Pipe()
        self._process = os.fork()
        if not self._process:
            try:
                self._pipe.close()  # so that the pipe ends when the main process does
                self._serve(theirs, function, trained)
            finally:
                os._exit(0)
        theirs.close()

    @torch.no_grad()
    def refresh(self, weights: list[Tensor]) -> None:
        """Give it the present values of these weights."""
        torch._foreach_copy_([self._copies[weight] for weight in weights], weights)

    def send(self, *arguments: object) -> None:
        """Begin a call."""
        with suppress(OSError):  # `receive` says so
            self._pipe.send(arguments)

    def receive(self) -> tuple[Any, Gradients]:
        """The call's result, and its gradients, which the next call overwrites."""
        try:
            result, numbers = self._pipe.recv()
        except (EOFError, OSError):
            raise Failure(
                "a worker process has died, perhaps for lack of memory. Add train.threads=1 "
                "to train without workers, and --resume to go on from the last checkpoint."
            ) from None
        if isinstance(result, BaseException):
            raise result
        return result, {number: self._gradients[number] for number in numbers}

    def close(self) -> None:
        """End the process, whatever it is doing."""
        self._pipe.close()
        with suppress(ProcessLookupError, ChildProcessError):
            os.kill(self._process, signal.SIGKILL)
            os.waitpid(self._process, 0)

    def _serve(
        self, pipe: Connection, function: Callable[..., Any], trained: Sequence[Tensor]
    ) -> None:
        for ending in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(ending, signal.SIG_IGN)  # the main process still needs it, to save
        logging.disable(logging.WARNING)  # and it says it all
        for weight, copy in self._copies.items():
            weight.data = copy
        while True:
            arguments = pipe.recv()
            try:
                result = function(*arguments)
            except Exception as error:
                result = _portable(error)
            for number, gradient in (gradients := take_gradients(trained)).items():
                self._gradients[number].copy_(gradient)
            pipe.send((result, list(gradients)))


def _portable(error: Exception) -> Exception:
    """The error as another process can raise it, with its traceback."""
    story = "".join(traceback.format_exception(error))
    try:
        error = pickle.loads(pickle.dumps(error))
    except Exception:
        return RuntimeError(story)
    error.add_note(story)
    return error


def _shared(like: Sequence[Tensor]) -> list[Tensor]:
    """Tensors in memory that forks share. Torch's own needs a file for each, in a small folder."""
    sizes = [-(-tensor.nbytes // 64) * 64 for tensor in like]  # products round by their alignment
    parts = torch.frombuffer(mmap.mmap(-1, sum(sizes)), dtype=torch.uint8).split(sizes)
    return [
        part[: tensor.nbytes].view(tensor.dtype).view(tensor.shape).data
        for part, tensor in zip(parts, like, strict=True)
    ]
