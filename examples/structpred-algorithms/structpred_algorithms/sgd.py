import numpy as np
from pydantic import Field

import structpred as sp


class SGD(sp.Trainer):
    epochs: int = Field(default=20, ge=1)
    learning_rate: float = Field(default=0.002, gt=0)
    momentum: float = Field(default=0.9, ge=0, lt=1)

    def count_epochs(self, n_shards):
        return self.epochs

    def run(self, problem, epochs, state, finish):
        velocity = state.setdefault("velocity", problem.backend.zeros(len(problem.weights)))
        for epoch in epochs:
            order = np.random.default_rng([problem.seed, epoch]).permutation(problem.n_shards)
            total = 0.0
            for step, shard in enumerate(order.tolist(), epoch * problem.n_shards):
                loss, gradient = problem.gradient([shard], step)
                velocity[:] = self.momentum * velocity + gradient
                problem.weights -= self.learning_rate * velocity
                total += loss
            finish(total / problem.n_shards)
