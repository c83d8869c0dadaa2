"""What can be predicted for a row, with its exact change along any loading."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.lives.tree import ROOT, Means, Tree

BY_STAGE = ("mean", "conditional_mean", "canonical", "conditional_canonical")


@dataclass(frozen=True, eq=False)
class Scale:
    """One of BY_STAGE; or "fitness", "births" (its stages, one by one) or "growth_rate"."""

    name: str
    fitness: Mask
    sampled: Mask
    ages: Floats
    """Of the stages of fitness."""

    def at(self, means: Means, change: Floats) -> tuple[Floats, Floats]:
        """Values (S, n), and what each `change` in eta, (J, k, n), does to them: (S, k, n)."""
        if self.name == "canonical" and not means.tree.conditional:
            return means.tree.phi(means.theta), change
        G = means.up(change)
        if self.name == "conditional_canonical":
            return np.where(np.isnan(means.c), np.nan, means.theta), G
        if self.name == "canonical":
            for j, p in means.tree.arrows:
                G[p] -= means.xi[j] * G[j]
            return means.tree.phi(means.theta), G
        if self.name == "conditional_mean":
            return means.xi, means.v[:, None] * G
        by_stage = self.name == "mean"
        means = means.scaled_up(self.sampled & (not by_stage), means.m[0] if by_stage else 1)
        mu, along = means.mu, means.down((means.m * means.v)[:, None] * G)
        if self.name == "mean":
            return mu, along
        mu, along = mu[self.fitness], along[self.fitness]
        if self.name == "births":
            return mu, along
        if self.name == "growth_rate":
            return growth_rate(mu, along, self.ages)
        return mu.sum(axis=0, keepdims=True), along.sum(axis=0, keepdims=True)

    def bounds(self, tree: Tree, root: Floats) -> tuple[Floats, Floats]:
        """The least and the most that the values can be."""
        least, most = tree.bounds
        if self.name == "conditional_mean":
            return least, most
        if self.name.endswith("canonical"):
            return np.full((1, 1), -np.inf), np.full((1, 1), np.inf)
        least, most = np.minimum(least, 0), most.copy()
        for j, p in enumerate(tree.parents):
            most[j] *= 1 if p == ROOT else most[p]
        if self.name == "mean":
            return least, most * root
        top = most[self.fitness].sum(axis=0, keepdims=True) if self.name == "fitness" else np.inf
        return least[self.fitness].min(axis=0, keepdims=True), top * np.ones((1, 1))

    def depends_on(self, tree: Tree, stages: Mask) -> Mask:
        """(S, n): the values that change with the conditional means of these stages."""
        reached = stages.copy()
        for j, p in [] if self.name in BY_STAGE[1:] else tree.arrows:
            reached[j] |= reached[p]
        if self.name in BY_STAGE:
            return reached
        return np.asarray(reached[self.fitness].any(axis=0, keepdims=True))


def growth_rate(births: Floats, along: Floats, ages: Floats) -> tuple[Floats, Floats]:
    """The root lambda of the sum of births / lambda^age = 1, (1, n), and its changes."""
    log_births, age, r = np.log(births), ages[:, None], np.zeros(births.shape[1])
    for _ in range(200):
        # The log of that sum is convex in log lambda, so Newton's method cannot go astray.
        logs = log_births - age * r
        terms = np.exp(logs - (top := logs.max(axis=0)))
        total = terms.sum(axis=0)
        r += (step := (top + np.log(total)) * total / (ages @ terms))
        if not (np.abs(step) > 1e-13).any():
            break
    barren, discount = ~births.any(axis=0), np.exp(-age * r)
    slopes = np.where(barren, 0, np.exp(r) * discount / (ages @ (births * discount)))
    return np.where(barren, 0, np.exp(r))[None], np.einsum("sn,skn->kn", slopes, along)[None]
