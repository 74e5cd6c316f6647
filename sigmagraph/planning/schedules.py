"""Schedules (section 3.3): the chance of each route at each step."""

from collections.abc import Collection, Sequence
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, NonNegativeFloat, SerializeAsAny, TypeAdapter, WrapValidator

from sigmagraph.config.options import Amount, Part, Positive, Registry, Share, count_of
from sigmagraph.graph.routes import Route


class Schedule(Part):
    """The options of a schedule, which gives each route its chance at each step."""

    def start(self, routes: Sequence[Route], steps: int) -> "Scheduler":
        """The scheduler for one run."""
        return Scheduler(routes)


SCHEDULES = Registry[Schedule]("schedule", default="supervised_first")
AnySchedule = Annotated[SerializeAsAny[Schedule], BeforeValidator(SCHEDULES.parse)]


class Scheduler:
    """A schedule under way. This one draws by weight throughout, from any `kinds` that it has."""

    def __init__(self, routes: Sequence[Route], kinds: Collection[str] = ()) -> None:
        self.weights = np.array(
            [route.weight * (route.kind in kinds or not kinds) for route in routes]
        )

    def shares(self, step: int) -> np.ndarray:
        """[routes]: the chance of each at this step."""
        return self.weights / self.weights.sum()

    def draw(self, step: int, rng: np.random.Generator) -> int:
        """The number of this step's route."""
        return int(rng.choice(len(self.weights), p=self.shares(step)))

    def settled(self, step: int) -> bool:
        """Whether the shares have stopped moving."""
        return True

    def observe(self, step: int, route: int, loss: float) -> None:
        """Hear of a step's loss per token."""

    def state_dict(self) -> dict[str, Any]:
        return {}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        vars(self).update(state)


def in_turn(
    shares: np.ndarray, order: Sequence[int], lane: int, lanes: int, rng: np.random.Generator
) -> int:
    """A route from one of several equal slices of the shares, which are laid out in `order`.

    Steps that run side by side then mostly train different edges, and miss none of their updates.
    Over a turn of all the lanes, each route keeps its share.
    """
    ends = shares[order].cumsum()
    return order[ends.searchsorted((lane + 1 - rng.random()) / lanes * ends[-1])]


@SCHEDULES.add
class Joint(Schedule):
    """Draws all routes by their weights from the first step."""

    kind: str = "joint"


@SCHEDULES.add
class InOrder(Schedule):
    """Trains one route after another, as they are listed. Their weights share the steps out."""

    kind: str = "in_order"

    def start(self, routes: Sequence[Route], steps: int) -> Scheduler:
        return _OneByOne(routes, steps)


class _OneByOne(Scheduler):
    def __init__(self, routes: Sequence[Route], steps: int) -> None:
        super().__init__(routes)
        self.starts = (steps * super().shares(0).cumsum()[:-1]).round()

    def shares(self, step: int) -> np.ndarray:
        return 1.0 * (np.arange(len(self.weights)) == (self.starts <= step).sum())

    def settled(self, step: int) -> bool:
        return bool((self.starts <= step).all())


def _amount_or_converged(value: Any, _: object) -> Any:
    """Checked by hand, since a union would word one error for each of its members."""
    return value if value == "converged" else TypeAdapter(Amount).validate_python(value)


class Phased(Schedule):
    """Trains one kind of route, then shifts gradually to the others."""

    # The kinds of route that come first. The last only joins the others.
    opening: ClassVar[tuple[str, ...]]

    # A step, a share of the steps, or `converged`.
    shift_at: Annotated[Amount | Literal["converged"], WrapValidator(_amount_or_converged)] = 0.25
    shift_over: Amount = 0.1
    keep: Share | None = None  # what the first kind keeps; by default its share of the weights
    window: Positive = 200  # steps between checks for convergence
    tolerance: NonNegativeFloat = 0.01  # the fall in loss, per window, that still counts

    def idle(self) -> dict[str, str]:
        watching = () if self.shift_at == "converged" else ("window", "tolerance")
        return dict.fromkeys(watching, "`shift_at: converged`")

    def start(self, routes: Sequence[Route], steps: int) -> Scheduler:
        first = np.array([route.kind in self.opening for route in routes])
        # Without routes of both kinds there is nothing to shift from, or to.
        if first.all() or all(route.kind not in self.opening[:-1] for route in routes):
            return Scheduler(routes)
        return _Shift(routes, self, first, steps)


@SCHEDULES.add
class SupervisedFirst(Phased):
    """Begins with the pairs."""

    kind: str = "supervised_first"
    opening = ("supervised", "likelihood", "imitation", "denoising")


@SCHEDULES.add
class UnsupervisedFirst(Phased):
    """Begins with the cycles."""

    kind: str = "unsupervised_first"
    opening = ("cycle", "denoising")


class _Shift(Scheduler):
    """A phased schedule under way."""

    def __init__(
        self, routes: Sequence[Route], options: Phased, first: np.ndarray, steps: int
    ) -> None:
        super().__init__(routes)
        self.options = options
        self.before = Scheduler(routes, options.opening).shares(0)
        self.after = super().shares(0)
        if options.keep is not None:
            others = self.weights * ~first / self.weights[~first].sum()
            self.after = options.keep * self.before + (1 - options.keep) * others
        self.watching = isinstance(options.shift_at, str)
        # A loss that never levels off must not keep the other routes from their turn.
        self.shift_at = (
            steps // 2 if isinstance(options.shift_at, str) else count_of(options.shift_at, steps)
        )
        self.shift_over = max(1, count_of(options.shift_over, steps))
        self.losses: list[float] = []
        self.last_mean: float | None = None

    def shares(self, step: int) -> np.ndarray:
        done = min(max((step - self.shift_at) / self.shift_over, 0), 1)
        return (1 - done) * self.before + done * self.after

    def settled(self, step: int) -> bool:
        return step >= self.shift_at + self.shift_over

    def observe(self, step: int, route: int, loss: float) -> None:
        if not self.watching or step >= self.shift_at:
            return
        self.losses.append(loss)
        if len(self.losses) == self.options.window:
            mean = sum(self.losses) / len(self.losses)
            if self.last_mean is not None and self.last_mean - mean < self.options.tolerance:
                self.shift_at = step
            self.losses, self.last_mean = [], mean

    def state_dict(self) -> dict[str, Any]:
        return {
            "shift_at": self.shift_at,
            "shift_over": self.shift_over,
            "losses": list(self.losses),
            "last_mean": self.last_mean,
        }
