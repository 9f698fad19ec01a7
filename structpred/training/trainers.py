"""Ways to minimize a loss that is a mean over shards of data."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Protocol, Self

import numpy as np
from pydantic import Field

from structpred.backend import Array, Backend, to_numpy
from structpred.registry.settings import Component
from structpred_kernels.records import AdamStep

from .gradients import MOST_BLOCKS

Count = Annotated[int, Field(ge=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]

_FEWEST_STEPS = 700  # wider steps are fewer, and with fewer than this accuracy falls
_HOP = 0.3  # the longest step that L-BFGS takes over a jump in the loss


class Problem(Protocol):
    """What a `Trainer` minimizes: a mean over shards of data.

    Attributes:
        backend: The device. Its `xp` is NumPy or CuPy.
        weights: [weights] on the device. A trainer changes it in place.
        n_shards: How many shards there are.
        seed: For the trainer's own random choices.
    """

    backend: Backend
    weights: Array
    n_shards: int
    seed: int

    def gradient(self, shards: Sequence[int], step: int | None) -> tuple[float, Array]:
        """The mean loss of some shards, and its [weights] gradient, valid until the next call.

        Args:
            shards: Their numbers. They are worked on in parallel.
            step: Seeds the dropout. None turns it off.
        """


class Trainer(Component):
    """A way to minimize a loss. Its fields are its settings."""

    kind: ClassVar[str] = "trainer"
    line_search: ClassVar[bool] = False
    """Whether it searches along lines, so that losses must leave out what jumps as weights move."""

    @abstractmethod
    def count_epochs(self, n_shards: int) -> int:
        """How many epochs to run on data of `n_shards` shards."""

    @abstractmethod
    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        """Trains.

        Args:
            problem: Has the weights, and gives gradients.
            epochs: Those to run, which start late in a resumed run.
            state: For the arrays that a resumed run needs. It is saved with the weights.
            finish: To be called with the loss after each epoch.
        """

    def for_fine_tuning(self, n_shards: int) -> Self:
        """The trainer for weights that are trained already, on data of `n_shards` shards.

        By default it is this one. An override should keep the settings in `model_fields_set`,
        which the user chose for this run; the others come from a preset or a saved model.
        """
        return self

    def _unless_chosen(self, settings: dict[str, Any]) -> Self:
        return self.updated({k: v for k, v in settings.items() if k not in self.model_fields_set})


class Adam(Trainer):
    """AdamW on minibatches, with a linear warm-up, a linear decay and a clipped gradient.

    Attributes:
        epochs: By default, more of them for less data.
        effort: Scales that default.
        shards_per_step: How many cores a step can use. By default, as many as the length of the
            run allows: the settings below are then those for 2, and are scaled to suit.
        learning_rate: At its peak.
        weight_decay: Decoupled from the gradient, and multiplied by the rate.
        warmup: The share of the steps in which the rate rises.
        beta1: The decay of the gradient's running mean.
        beta2: The decay of its running square.
        max_norm: The gradient is clipped to this.
    """

    epochs: Count | None = None
    effort: Annotated[float, Field(gt=0)] = 1.0
    shards_per_step: Count | None = None
    learning_rate: Annotated[float, Field(gt=0)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    warmup: Decay = 0.05
    beta1: Decay = 0.9
    beta2: Decay = 0.98
    max_norm: Annotated[float, Field(gt=0)] = 1.0

    def count_epochs(self, n_shards: int) -> int:
        steps = math.ceil(n_shards / (self.shards_per_step or 2))
        return self.epochs or math.ceil(400 * self.effort / math.sqrt(steps))

    def widened(self, n_shards: int) -> Self:
        """This trainer with its `shards_per_step` chosen for data of `n_shards` shards.

        The choice ignores the machine, so that the weights do not depend on it.
        """
        if self.shards_per_step is not None:
            return self
        epochs = self.count_epochs(n_shards)
        most = min(n_shards * epochs // _FEWEST_STEPS, n_shards // 4, MOST_BLOCKS)
        times = 2 ** max(most.bit_length() - 2, 0)  # as wide as a step of 2
        # Each shard keeps its share of the noise, of the decay and of the running square.
        scaled = {
            "learning_rate": self.learning_rate * math.sqrt(times),
            "weight_decay": self.weight_decay * math.sqrt(times),
            "beta1": self.beta1 ** math.sqrt(times),
            "beta2": self.beta2 ** min(times, 4),
        }
        return self.model_copy(update={"epochs": epochs, "shards_per_step": 2 * times, **scaled})

    def for_fine_tuning(self, n_shards: int) -> Self:
        # The less data, the less it can say about the weights, and the less they may move.
        share = 0.3 * min(math.sqrt(n_shards / 25), 1)
        # A saved model's epochs suited its own data: a few over millions of words are no guide.
        by_effort = self.updated({"epochs": None}).count_epochs(n_shards)
        epochs = None if "effort" in self.model_fields_set else min(by_effort, 10)
        return self._unless_chosen({"learning_rate": share * self.learning_rate, "epochs": epochs})

    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        wide = self.widened(problem.n_shards)
        for moment in ("mean", "square"):
            state.setdefault(moment, problem.backend.zeros(len(problem.weights)))
        per_epoch = math.ceil(problem.n_shards / (wide.shards_per_step or 2))
        # The same shards always share a step, so that a GPU can keep them as one batch.
        mixed = np.random.default_rng(problem.seed).permutation(problem.n_shards)
        steps = [sorted(shards.tolist()) for shards in np.array_split(mixed, per_epoch)]
        for epoch in epochs:
            order = np.random.default_rng([problem.seed, epoch + 1]).permutation(per_epoch)
            total = 0.0
            for step, index in enumerate(order.tolist(), epoch * per_epoch):
                loss, gradient = problem.gradient(steps[index], step)
                wide._update(problem, gradient, state, step + 1, epochs.stop * per_epoch)
                total += loss * len(steps[index])
            finish(total / problem.n_shards)

    def _update(
        self, problem: Problem, gradient: Array, state: dict[str, Any], step: int, steps: int
    ) -> None:
        schedule = min(
            step / max(self.warmup * steps, 1), (1 - (step - 1) / steps) / (1 - self.warmup)
        )
        rate = self.learning_rate * min(schedule, 1)
        backend, parts = problem.backend, problem.backend.slices(len(gradient))
        norm = math.sqrt(
            sum(backend.map(lambda part: float(gradient[part] @ gradient[part]), parts))
        )
        update = AdamStep(
            gradient_scale=np.float32(self.max_norm / max(norm, self.max_norm)),
            rate=np.float32(rate * math.sqrt(1 - self.beta2**step) / (1 - self.beta1**step)),
            shrink=np.float32(1 - rate * self.weight_decay),
            mean_decay=np.float32(self.beta1),
            square_decay=np.float32(self.beta2),
        )
        arrays = problem.weights, gradient, state["mean"], state["square"]
        backend.map(lambda part: backend.kernels.adam(*(a[part] for a in arrays), update), parts)


class LBFGS(Trainer):
    """SciPy's L-BFGS on all the data at once, without dropout. An epoch is one iteration.

    The paper's losses have kinks and jumps, at which a line search can stall. It then starts
    afresh, if need be after a hop down the gradient, until two hops in a row gain under 1%.

    Attributes:
        epochs: The most iterations to take.
        l2: The weight of the penalty on the squared weights, the paper's lambda.
        history: How many earlier steps shape the next.
        anchored: Whether the penalty pulls toward the first weights, and not toward 0.
    """

    line_search: ClassVar[bool] = True

    epochs: Count = 200
    l2: Annotated[float, Field(ge=0)] = 1e-3
    history: Count = 10
    anchored: bool = False

    def count_epochs(self, n_shards: int) -> int:
        return self.epochs

    def for_fine_tuning(self, n_shards: int) -> Self:
        gentle = {
            "anchored": True,
            "l2": max(self.l2, 25 / n_shards),
            "epochs": min(self.epochs, 10),
        }
        return self._unless_chosen(gentle)

    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        from scipy.optimize import minimize

        anchor = (
            to_numpy(state.setdefault("anchor", problem.weights.copy())) if self.anchored else 0
        )

        def place(x: Array) -> None:
            problem.weights[...] = problem.backend.put(x.astype(np.float32))

        def evaluate(x: Array) -> tuple[float, Array]:
            place(x)
            loss, gradient = problem.gradient(range(problem.n_shards), None)
            away = x - anchor
            return loss + self.l2 / 2 * (away @ away), to_numpy(gradient) + self.l2 * away

        def accept(intermediate_result: Any) -> None:
            place(intermediate_result.x)
            finish(intermediate_result.fun)

        x = best = to_numpy(problem.weights).astype(np.float64)
        remaining, lowest, stalled_at, fruitless = len(epochs), math.inf, math.inf, 0
        while remaining > 0 and fruitless < 2:
            options = {"maxiter": remaining, "maxcor": self.history, "maxls": 10}
            result = minimize(
                evaluate, x, jac=True, method="L-BFGS-B", callback=accept, options=options
            )
            x, remaining = result.x, remaining - result.nit
            loss, gradient = evaluate(x)
            if loss < lowest:
                best, lowest = x, loss
            if result.nit <= 1:
                fruitless = 0 if stalled_at - lowest > 0.01 * abs(lowest) else fruitless + 1
                stalled_at = lowest
                x = x - _HOP * gradient / max(np.linalg.norm(gradient), 1)
        place(best)
