import numpy as np
from pydantic import Field

import structpred as sp


class SGD(sp.Trainer):
    epochs: int = Field(default=20, ge=1)
    learning_rate: float = Field(default=0.02, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)

    def count_epochs(self, n_shards):
        return self.epochs

    def run(self, problem, epochs, state, finish):
        velocity = state.setdefault("velocity", problem.backend.zeros(len(problem.weights)))
        for epoch in epochs:
            random, count, total = np.random.default_rng([problem.seed, epoch]), problem.n_shards, 0
            for step, shard in enumerate(random.permutation(count).tolist(), epoch * count):
                loss, gradient = problem.gradient([shard], step)
                gradient /= max(float(gradient @ gradient) ** 0.5, 1)  # clips its norm to 1
                velocity[:] = self.momentum * velocity + gradient
                problem.weights -= self.learning_rate * velocity
                total += loss
            finish(total / count)
