"""From the linear predictor to expected fitness, with two derivatives in q."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.lives.families import Bernoulli
from fitscape.engine.lives.scales import Scale
from fitscape.engine.lives.tree import ROOT, Tree


@dataclass(frozen=True)
class OneStage:
    family: str

    @property
    def loading(self) -> Floats:
        return np.ones(1)

    @property
    def bounds(self) -> tuple[float, float]:
        return {"binomial": (0, 1), "gaussian": (-np.inf, np.inf)}.get(self.family, (0, np.inf))

    def jets(self, eta: Floats) -> Floats:
        """(3, n), for eta (1, n)."""
        if self.family == "binomial":
            return np.array(Bernoulli().cumulants(eta[0], third=True)[1:])
        if self.family == "gaussian":
            return np.array([eta[0], np.ones(eta.shape[1]), np.zeros(eta.shape[1])])
        return np.repeat(np.exp(eta), 3, axis=0)

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        """Expected fitness, and its derivative in each stage's eta."""
        jets = self.jets(eta)
        return jets[0], jets[1:2]

    def steps(self, eta: Floats) -> Floats | float:
        """For differences in eta."""
        return 1 + np.abs(eta[0]) if self.family == "gaussian" else 1e-4


@dataclass(frozen=True, eq=False)
class Lifetime:
    """An unconditional aster model, with the traits on its stages of fitness."""

    tree: Tree
    fitness: Mask
    sampled: Mask

    @property
    def loading(self) -> Floats:
        return self.fitness.astype(np.float64)

    @property
    def bounds(self) -> tuple[float, float]:
        scale = Scale("fitness", self.fitness, self.sampled, np.empty(0))
        least, most = scale.bounds(self.tree, np.ones(1))
        return least.item(), most.item()

    def jets(self, eta: Floats) -> Floats:
        tree, means = self.tree, self.tree.at(eta, np.ones(1))
        first = means.up(self.loading[:, None, None] * np.ones(eta.shape[1]))[:, 0]
        second = np.zeros_like(first)
        for j, p in reversed(tree.arrows):
            second[p] += means.v[j] * first[j] ** 2 + means.xi[j] * second[j]
        mu = np.empty((len(tree), 3, eta.shape[1]))
        for j, p in enumerate(tree.parents):
            bend = means.skew[j] * first[j] ** 2 + means.v[j] * second[j]
            xi = means.xi[j], means.v[j] * first[j], bend
            (a, da, dda), (b, db, ddb) = (1, 0, 0) if p == ROOT else mu[p], xi
            whole = a * b, da * b + a * db, dda * b + 2 * da * db + a * ddb
            mu[j] = mu[p] if self.sampled[j] else whole
        return np.asarray(mu[self.fitness].sum(axis=0))

    def slopes(self, eta: Floats) -> tuple[Floats, Floats]:
        means = self.tree.at(eta, np.ones(1))
        whole = means.scaled_up(self.sampled)
        # The passes are each other's transposes, so two give the derivatives for all the stages.
        worth = whole.up(self.loading[:, None, None] * np.ones(eta.shape[1]))
        slopes = means.down(worth * (whole.m * whole.v)[:, None])[:, 0]
        return whole.mu[self.fitness].sum(axis=0), slopes

    def steps(self, eta: Floats) -> Floats:
        means = self.tree.at(eta, np.ones(1))
        return np.asarray(1e-4 / (1 + (np.abs(means.xi) + np.sqrt(means.v)).sum(axis=0)))


Link = OneStage | Lifetime
