"""Ways to minimize a loss that is a mean over shards of data."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Protocol

import numpy as np
from pydantic import Field

from structpred.backend import Array, Backend, to_numpy
from structpred.registry.settings import Component
from structpred_kernels.records import AdamStep

Count = Annotated[int, Field(ge=1)]
Decay = Annotated[float, Field(ge=0, lt=1)]


class Problem(Protocol):
    backend: Backend
    weights: Array  # flat; a trainer changes it in place
    n_shards: int
    seed: int

    def gradient(self, shards: Sequence[int], step: int | None) -> tuple[float, Array]:
        """The mean loss of some shards and its gradient, which is valid until the next call.

        `step` seeds the dropout, and None turns it off.
        """


class Trainer(Component):
    kind: ClassVar[str] = "trainer"
    line_search: ClassVar[bool] = False
    """Whether it searches along lines, so that losses must leave out what jumps as weights move."""

    @abstractmethod
    def count_epochs(self, n_shards: int) -> int: ...

    @abstractmethod
    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        """Calls `finish` with the loss after each of `epochs`, which start late on resuming.

        `state` is for the arrays that a resumed run needs. It is saved with the weights.
        """


class Adam(Trainer):
    """AdamW on minibatches, with a linear warm-up, a linear decay and a clipped gradient."""

    epochs: Count | None = None  # None: more of them for less data
    effort: Annotated[float, Field(gt=0)] = 1.0  # scales that automatic number
    shards_per_step: Count = 2
    learning_rate: Annotated[float, Field(gt=0)] = 3e-3
    weight_decay: Annotated[float, Field(ge=0)] = 0.05
    warmup: Decay = 0.05
    beta1: Decay = 0.9
    beta2: Decay = 0.98
    max_norm: Annotated[float, Field(gt=0)] = 1.0

    def count_epochs(self, n_shards: int) -> int:
        steps = math.ceil(n_shards / self.shards_per_step)
        return self.epochs or math.ceil(400 * self.effort / math.sqrt(steps))

    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        for moment in ("mean", "square"):
            state.setdefault(moment, problem.backend.zeros(len(problem.weights)))
        per_epoch = math.ceil(problem.n_shards / self.shards_per_step)
        for epoch in epochs:
            order = np.random.default_rng([problem.seed, epoch]).permutation(problem.n_shards)
            total = 0.0
            for step, shards in enumerate(np.array_split(order, per_epoch), epoch * per_epoch):
                loss, gradient = problem.gradient(shards.tolist(), step)
                self._update(problem, gradient, state, step + 1, epochs.stop * per_epoch)
                total += loss * len(shards)
            finish(total / problem.n_shards)

    def _update(
        self, problem: Problem, gradient: Array, state: dict[str, Any], step: int, steps: int
    ) -> None:
        schedule = min(
            step / max(self.warmup * steps, 1), (1 - (step - 1) / steps) / (1 - self.warmup)
        )
        rate = self.learning_rate * min(schedule, 1)
        norm = math.sqrt(float(gradient @ gradient))
        update = AdamStep(
            gradient_scale=np.float32(self.max_norm / max(norm, self.max_norm)),
            rate=np.float32(rate * math.sqrt(1 - self.beta2**step) / (1 - self.beta1**step)),
            shrink=np.float32(1 - rate * self.weight_decay),
            mean_decay=np.float32(self.beta1),
            square_decay=np.float32(self.beta2),
        )
        arrays = problem.weights, gradient, state["mean"], state["square"]
        problem.backend.map(
            lambda part: problem.backend.kernels.adam(*(array[part] for array in arrays), update),
            problem.backend.slices(len(gradient)),
        )


class LBFGS(Trainer):
    """SciPy's L-BFGS on all the data at once, without dropout. An epoch is one iteration.

    The paper's losses have kinks and jumps, at which a line search can stall. It then starts
    afresh from where it is, for as long as that makes progress.
    """

    line_search: ClassVar[bool] = True

    epochs: Count = 200
    l2: Annotated[float, Field(ge=0)] = 1e-3  # the paper's lambda
    history: Count = 10

    def count_epochs(self, n_shards: int) -> int:
        return self.epochs

    def run(
        self,
        problem: Problem,
        epochs: range,
        state: dict[str, Any],
        finish: Callable[[float], None],
    ) -> None:
        from scipy.optimize import minimize

        def place(x: Array) -> None:
            problem.weights[...] = problem.backend.put(x.astype(np.float32))

        def evaluate(x: Array) -> tuple[float, Array]:
            place(x)
            loss, gradient = problem.gradient(range(problem.n_shards), None)
            return loss + self.l2 / 2 * (x @ x), to_numpy(gradient) + self.l2 * x

        def accept(intermediate_result: Any) -> None:
            place(intermediate_result.x)
            finish(intermediate_result.fun)

        x, remaining = to_numpy(problem.weights).astype(np.float64), len(epochs)
        while remaining > 0:
            options = {"maxiter": remaining, "maxcor": self.history, "maxls": 10}
            result = minimize(
                evaluate, x, jac=True, method="L-BFGS-B", callback=accept, options=options
            )
            x, remaining = result.x, remaining - result.nit if result.nit > 1 else 0
        place(x)
