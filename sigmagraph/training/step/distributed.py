"""The processes that train one run together: one alone, or those that `torchrun` started."""

import atexit
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import distributed, nn

from sigmagraph.errors import Failure

T = TypeVar("T")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's place among those of a data-parallel job."""

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls, device: torch.device | None = None) -> "ProcessGroup":
        """The group that `torchrun` started, or a group of one. This process trains on `device`."""
        if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
            return ONE_PROCESS
        if cuda := device is not None and device.type == "cuda":
            torch.cuda.set_device(device)
        if not distributed.is_initialized():
            distributed.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def is_main(self) -> bool:
        """Whether this is the one process that validates, logs and saves."""
        return self.rank == 0

    def broadcast(self, value: T) -> T:
        """The main process's value."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, device=torch.device("cpu"))
        return values[0]

    def sum(self, value: float) -> float:
        """The sum over all the processes."""
        if self.size == 1:
            return value
        distributed.all_reduce(total := torch.tensor(value, dtype=torch.float64))
        return total.item()

    def shard(self, rows: list[T]) -> list[T]:
        """This process's rows. If there are too few to go round, each takes them all."""
        return rows[self.rank :: self.size] if len(rows) >= self.size else rows

    def parallel(self, module: nn.Module) -> nn.Module:
        """The module, with gradients averaged over the group."""
        if self.size == 1:
            return module
        return nn.parallel.DistributedDataParallel(  # every rank computes the same buffers
            module, find_unused_parameters=True, broadcast_buffers=False
        )

    @contextmanager
    def together(self) -> Iterator[None]:
        """Around a job: turns the loss of another process into a `Failure`."""
        try:
            yield
        except RuntimeError as error:
            lost = isinstance(error, distributed.DistError) or "gloo" in str(error).lower()
            if self.size == 1 or not lost or isinstance(error, Failure):
                raise
            raise Failure(
                f"rank {self.rank} has lost another process of its job: {error}"
            ) from None


ONE_PROCESS = ProcessGroup()
