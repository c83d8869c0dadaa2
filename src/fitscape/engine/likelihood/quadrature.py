"""Adaptive Gauss-Hermite quadrature over one scalar effect, with its exact gradient.

A level contributes log[s sum_k omega_k exp(h(u + s z_k) + z_k^2 / 2)], with u its mode and
s = H^-1/2. One node is Laplace's approximation.
"""

from functools import cache, cached_property

import numpy as np
from scipy.special import roots_hermitenorm

from fitscape._arrays import Floats
from fitscape.engine.likelihood.families import Rows
from fitscape.engine.likelihood.laplace import Laplace, Problem


@cache
def rule(nodes: int) -> tuple[Floats, Floats]:
    z, weights = roots_hermitenorm(nodes)
    return z, np.log(weights / weights.sum()) + z**2 / 2


class Quadrature(Laplace):
    def __init__(self, problem: Problem, parameters: Floats, eta: Floats, nodes: int) -> None:
        super().__init__(problem, parameters, eta)
        self.z, self.log_weights = rule(nodes)
        self.level, self.a = self.design.index[0].astype(np.intp), self.A[0]
        self.rows = self._rows(self.eta)
        self.s = 1 / np.sqrt(1 + self._by_level(self.a**2 * self.rows.w))

    def _rows(self, eta: Floats) -> Rows:
        rows = self.problem.observations.at(eta, self.own)
        assert isinstance(rows, Rows)
        return rows

    def _by_level(self, values: Floats) -> Floats:
        return np.asarray(np.bincount(self.level, values, self.design.size), dtype=np.float64)

    @cached_property
    def _nodes(self) -> tuple[float, Floats, Floats]:
        """The likelihood, each node's share of each level's, and the rows' scores at the nodes."""
        reach = self.a * self.s[self.level]
        heights, scores = np.empty((len(self.z), len(self.s))), np.empty((len(self.z), len(reach)))
        for k, z in enumerate(self.z):
            rows = self._rows(np.minimum(self.eta + z * reach, 200))
            heights[k], scores[k] = self._by_level(rows.terms), rows.score
        heights += self.log_weights[:, None] - (self.u + self.z[:, None] * self.s) ** 2 / 2
        top = heights.max(axis=0)
        shares = np.exp(heights - top)
        total = shares.sum(axis=0)
        return (
            float((top + np.log(total * self.s)).sum()) + self.rows.constant,
            shares / total,
            scores,
        )

    @cached_property
    def loglik(self) -> float:
        return self._nodes[0]

    @cached_property
    def gradient(self) -> Floats:
        _, shares, scores = self._nodes
        rows, a, s, u, level = self.rows, self.a, self.s, self.u, self.level
        weighted = shares[:, level] * scores
        mean_score, leaning = weighted.sum(axis=0), self.z @ weighted
        mean_z, mean_z2 = self.z @ shares, self.z**2 @ shares
        # How the sum depends on where its nodes are put: on H through s, and on the mode.
        in_H = -(s**2) / 2 * (1 + s * (self._by_level(a * leaning) - u * mean_z - s * mean_z2))
        tilt = in_H[level] * a**2 * rows.w * rows.log_w_slope
        response = s**2 * (self._by_level(a * (mean_score + tilt)) - u - s * mean_z)
        pull = mean_score + tilt - rows.w * a * response[level]
        in_a = pull * u[level] + leaning * s[level] + rows.score * response[level]
        in_a += 2 * in_H[level] * a * rows.w
        in_root = self.design.Z @ in_a[:, None]
        in_theta = self.design.covariance.by_parameter(in_root, self.inverse_root, self.theta)
        return np.concatenate([self.design.X @ pull, in_theta])
