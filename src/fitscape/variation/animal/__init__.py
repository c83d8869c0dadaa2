"""The animal model: additive genetic variances and covariances from relatives."""
