"""Live progress on standard error: a bar on a terminal, and a line at every validation."""

import time
from collections import Counter
from contextlib import suppress
from statistics import fmean
from typing import Self

from rich import progress
from rich.console import Console

from sigmagraph.training.loop import Loop, Record

QUIET_AT_MOST = 30  # seconds without a line, where there is no bar


class Progress:
    """Shows a loop's records as they come."""

    def __init__(self, loop: Loop, shown: bool = True) -> None:
        plan, network = loop.plan, loop.trainer.network
        self._stages = loop.trainer.stages
        self._console = Console(
            stderr=True, quiet=not shown, markup=False, highlight=False, soft_wrap=True
        )
        self._bar = progress.Progress(
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("steps, {task.description}"),
            progress.TimeRemainingColumn(),
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not (shown and self._console.is_terminal),
        )
        self._task = self._bar.add_task(
            "starting", total=self._stages.end, completed=loop.trainer.steps_done
        )
        self._began = self._said_at = time.monotonic()
        learning = sum(weight.numel() for weight in network.parameters() if weight.requires_grad)
        kinds = Counter(route.kind for route in plan.routes)
        self._console.print(
            f"training {learning:,} weights on "
            f"{network.device} for {self._stages.end:,} steps; routes: "
            + ", ".join(f"{count} {kind}" for kind, count in kinds.items())
            if kinds
            else "no edge needs training steps"
        )

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Take the bar away."""
        if not self._bar.disable:
            with suppress(OSError):  # the terminal may be closed
                self._bar.stop()

    def observe(self, record: Record) -> None:
        """Show a record."""
        losses = [value for name, value in record.metrics.items() if name.startswith("loss/")]
        status = f"loss {fmean(losses):.3f}" if losses else "no finite loss"
        self._bar.update(
            self._task, total=self._stages.end, completed=record.step, description=status
        )
        now = time.monotonic()
        if routes := record.validation.routes:
            exact = [scores["sentence_accuracy"] for scores in routes.values()]
            chrf = fmean(scores["chrf"] for scores in routes.values())
            status += (
                f"  validation: {fmean(exact):.2f} exact (worst {min(exact):.2f}), chrF {chrf:.1f}"
            )
        elif not self._bar.disable or now - self._said_at < QUIET_AT_MOST:
            return
        minutes, seconds = divmod(int(now - self._began), 60)
        self._console.print(
            f"{minutes:3}:{seconds:02}  step {record.step:>6}/{self._stages.end}  {status}"
        )
        self._said_at = now
