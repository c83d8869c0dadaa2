"""The passes over a life history: up from the leaves for theta, down from the root for means."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.lives.families import Family
from fitscape.tables.errors import EstimationError

ROOT = -1


@dataclass(frozen=True, eq=False)
class Tree:
    parents: tuple[int, ...]
    families: tuple[Family, ...]
    conditional: bool
    origin: Floats
    """(J, 1): the linear predictor when all coefficients are zero."""

    @staticmethod
    def of(parents: tuple[int, ...], families: tuple[Family, ...], conditional: bool) -> "Tree":
        """With the origin of R's aster."""
        theta = np.array([[family.origin] for family in families], float)
        tree = Tree(parents, families, conditional, theta)
        return replace(tree, origin=tree.predictor(theta))

    def __len__(self) -> int:
        return len(self.parents)

    @cached_property
    def arrows(self) -> list[tuple[int, int]]:
        """(stage, parent) from the root outwards, without the root's own."""
        return [(j, p) for j, p in enumerate(self.parents) if p != ROOT]

    @cached_property
    def bounds(self) -> Floats:
        """(2, J, 1): the least and the most that one draw can be."""
        return np.array([[(f.least,), (f.most,)] for f in self.families], float).swapaxes(0, 1)

    def predictor(self, theta: Floats) -> Floats:
        return theta if self.conditional else self.phi(theta)

    def phi(self, theta: Floats) -> Floats:
        phi = theta.copy()
        for j, p in self.arrows:
            phi[p] -= self.families[j].cumulants(theta[j])[0]
        return phi

    def of_parents(self, y: Floats, root: Floats) -> Floats:
        n = y.take(self.parents, axis=0)
        n[np.equal(self.parents, ROOT)] = root
        return n

    def at(self, eta: Floats, root: Floats, used: Mask | None = None) -> "Means":
        """`eta` is measured from the origin. Stages that are not `used` are left at the origin."""
        theta = (eta if used is None else eta * used) + self.origin
        c, xi, v, m = np.empty((4, *theta.shape))
        for j in reversed(range(len(self))):
            c[j], xi[j], v[j] = self.families[j].cumulants(theta[j])
            if not self.conditional and self.parents[j] != ROOT:
                theta[self.parents[j]] += c[j]
        for j, p in enumerate(self.parents):
            m[j] = root if p == ROOT else m[p] * xi[p]
        return Means(self, theta, c, xi, v, m)

    def log_base(self, y: Floats, root: Floats) -> float:
        parts = zip(self.families, y, self.of_parents(y, root), strict=True)
        return sum(family.log_base(own[n > 0], n[n > 0]) for family, own, n in parts)

    def draw(self, theta: Floats, root: Floats, rng: np.random.Generator) -> Floats:
        y = np.empty_like(theta)
        for j, p in enumerate(self.parents):
            try:
                y[j] = self.families[j].draw(theta[j], root if p == ROOT else y[p], rng)
            except (ValueError, MemoryError):
                raise EstimationError(
                    "A simulated individual reached a stage at which the model gives it an "
                    "enormous mean, or none. Use fewer terms on the later stages."
                ) from None
        return y


@dataclass(frozen=True, eq=False)
class Means:
    """Every stage of every row at one linear predictor.

    The methods take changes with stages first and rows last, (J, k, n), and work in place.
    """

    tree: Tree
    theta: Floats
    c: Floats
    xi: Floats
    """The mean of one draw."""
    v: Floats
    """Its variance."""
    m: Floats
    """The mean of the parent."""

    @cached_property
    def mu(self) -> Floats:
        return self.m * self.xi

    @cached_property
    def skew(self) -> Floats:
        """The third cumulant of one draw."""
        stages = zip(self.tree.families, self.theta, strict=True)
        return np.array([family.cumulants(theta, third=True)[3] for family, theta in stages])

    def up(self, change: Floats) -> Floats:
        """From a change in the linear predictor to that in theta."""
        if not self.tree.conditional:
            for j, p in reversed(self.tree.arrows):
                change[p] += self.xi[j] * change[j]
        return change

    def down(self, change: Floats) -> Floats:
        """From each stage's own change in its mean to the whole, with its ancestors' passed on."""
        for j, p in self.tree.arrows:
            change[j] += self.xi[j] * change[p]
        return change

    def weigh(self, change: Floats, w: Floats) -> Floats:
        """The information in the linear predictor times a change; `w` is that in theta."""
        weighed = np.multiply(self.up(change), w[:, None], out=change)
        return weighed if self.tree.conditional else self.down(weighed)

    def eta_under(self, tree: Tree) -> Floats:
        """The linear predictor that gives these means with other sizes or SDs."""
        theta = self.theta.copy()
        for j, (old, new) in enumerate(zip(self.tree.families, tree.families, strict=True)):
            if old != new:
                inside = self.xi[j] > old.least + 1e-9
                theta[j, inside] = new.theta(self.xi[j, inside])
        return tree.predictor(theta) - tree.origin

    def scaled_up(self, sampled: Mask, root: Floats | float = 1) -> "Means":
        """Had everything been taken at the `sampled` stages. What is never reached adds nothing."""
        xi, v = np.where(sampled[:, None], 1, self.xi), self.v * ~sampled[:, None]
        m = np.empty_like(xi)
        for j, p in enumerate(self.tree.parents):
            m[j] = root if p == ROOT else m[p] * xi[p]
            xi[j, m[j] == 0] = v[j, m[j] == 0] = 0
        return replace(self, xi=xi, v=v, m=m)


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Without the base measure."""

    means: Means
    y: Floats
    n: Floats

    @staticmethod
    def at(tree: Tree, eta: Floats, root: Floats, y: Floats) -> "Likelihood":
        n = tree.of_parents(y, root)
        # A conditional model says nothing of a stage that was not reached, even past its pole.
        return Likelihood(tree.at(eta, root, n > 0 if tree.conditional else None), y, n)

    @property
    def terms(self) -> Floats:
        return self.y * self.means.theta - self.n * self.means.c

    @cached_property
    def loglik(self) -> float:
        total = float(self.terms.sum())
        return total if np.isfinite(total) else -np.inf

    @property
    def exposure(self) -> Floats:
        return self.n if self.means.tree.conditional else self.means.m

    @cached_property
    def score(self) -> Floats:
        return self.y - self.exposure * self.means.xi

    @cached_property
    def w(self) -> Floats:
        return self.exposure * self.means.v

    def third(self, left: Floats, right: Floats) -> Floats:
        """The derivative in the linear predictor of the sum over k of left' W right."""
        means, tree = self.means, self.means.tree
        L, R = means.up(left), means.up(right)
        products = np.einsum("jkn,jkn->jn", L, R)
        found = self.exposure * means.skew * products
        if tree.conditional:
            return np.asarray(found)
        # A stage's mean also scales the weights beyond it, and the changes that pass through it.
        beyond = np.zeros_like(found)
        for j, p in reversed(tree.arrows):
            beyond[p] += means.v[j] * products[j] + means.xi[j] * beyond[j]
        found += self.w * beyond
        WL, WR = (means.down(change * self.w[:, None]) for change in (L, R))
        for j, p in tree.arrows:
            found[j] += means.v[j] * (WL[p] * R[j] + WR[p] * L[j]).sum(axis=0)
        return means.down(found)
