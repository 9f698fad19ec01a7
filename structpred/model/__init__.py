"""The estimator and its network."""
