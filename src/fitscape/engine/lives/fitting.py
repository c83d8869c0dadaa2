"""Newton's method for an aster model without random effects, whose log-likelihood is concave."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from fitscape._arrays import Floats
from fitscape.engine.lives.design import Design, Rows
from fitscape.engine.lives.recession import Limit, find_limit
from fitscape.engine.lives.tree import Likelihood, Tree
from fitscape.tables.errors import ConvergenceError

_MOST_STEPS = 500
# Twice the log-likelihood still to gain, before a last step that squares it.
EXACT, ROUGH = 1e-8, 1e-4
# So far along a direction of recession that what is impossible in the limit underflows to zero.
FAR = 1000.0


@dataclass(frozen=True, eq=False)
class Problem:
    tree: Tree
    design: Design
    rows: Rows
    y: Floats

    def likelihoods(self, beta: Floats) -> Iterator[tuple[Rows, Likelihood]]:
        wide = self.design.wide @ beta
        for run, rows in self.rows.chunks:
            yield rows, Likelihood.at(self.tree, rows.eta(wide), rows.root, self.y[:, run])

    def loglik(self, beta: Floats) -> float:
        return sum(likelihood.loglik for _, likelihood in self.likelihoods(beta))

    def at(self, beta: Floats, least: float = -np.inf) -> "Point | None":
        """None if the log-likelihood is not above `least`."""
        loglik, T = 0.0, self.design.wide
        score, information = np.zeros(len(T)), np.zeros((len(T), len(T)))
        for rows, likelihood in self.likelihoods(beta):
            loglik += likelihood.loglik
            if loglik == -np.inf or (len(self.rows.chunks) == 1 and loglik <= least):
                return None
            score += rows.statistic(likelihood.score)
            information += rows.information(likelihood.means, likelihood.w)
        if loglik <= least or not np.isfinite(information).all():
            return None
        return Point(beta, loglik, score @ T, T.T @ information @ T)

    def starts(self) -> Iterator[Floats]:
        """Each stage's overall mean; then lower, in case an offset puts a row past a pole."""
        tree, offset = self.tree, self.rows.offset
        n = tree.of_parents(self.y, self.rows.root).sum(axis=1, keepdims=True) + 1
        least, most = tree.bounds
        means = (self.y.sum(axis=1, keepdims=True) + np.maximum(least, 0) + (most == 1) / 2) / n
        means += (most > 1) * (least >= 0) * 0.5 / n
        theta = np.array([f.theta(mean) for f, mean in zip(tree.families, means, strict=True)])
        eta = (tree.predictor(theta) - tree.origin)[:, 0]
        if offset is None:
            yield self.design.nearest(eta)
            yield 0 * self.design.nearest(eta)
            return
        yield self.design.nearest(eta - offset.mean(axis=1))
        yield self.design.nearest(eta - offset.max(axis=1))
        yield self.design.nearest(-offset.max(axis=1))


@dataclass(frozen=True, eq=False)
class Point:
    beta: Floats
    loglik: float
    gradient: Floats
    information: Floats


@dataclass(frozen=True, eq=False)
class Peak:
    problem: Problem
    beta: Floats
    loglik: float
    """Without the base measure."""
    limit: Limit | None
    """If the likelihood has no single maximum. Beta is then far out, in the limiting model."""

    @cached_property
    def point(self) -> Point:
        with np.errstate(all="ignore"):
            point = self.problem.at(self.beta)
        if point is None:
            raise _failure()
        return point

    @property
    def free(self) -> Floats:
        """(rank, free): the directions in which the data determine beta."""
        return self.limit.free if self.limit else np.eye(len(self.beta))

    def covariance_root(self, *, expected: bool) -> Floats:
        """(rank, free). The two kinds of information differ only in a conditional model."""
        problem, information = self.problem, self.point.information
        if expected and problem.tree.conditional and not self.limit:
            T, total = problem.design.wide, np.zeros(problem.design.gram.shape)
            with np.errstate(all="ignore"):
                for _, rows in problem.rows.chunks:
                    means = problem.tree.at(rows.eta(T @ self.beta), rows.root)
                    total += rows.information(means, means.m * means.v)
            information = T.T @ total @ T if np.isfinite(total).all() else information
        K, sizes = _balanced(self.free.T @ information @ self.free)
        values, axes = np.linalg.eigh(K)
        return np.asarray(self.free / sizes @ axes / np.sqrt(np.maximum(values, 1e-15)))

    def for_data(self, y: Floats) -> "Point | None":
        """Where to start on other data. In an unconditional model that takes no new pass."""
        problem = self.problem
        if self.limit:
            return None
        if problem.tree.conditional:
            return replace(problem, y=y).at(self.beta)
        change = y - problem.y
        return replace(
            self.point,
            loglik=self.point.loglik + float(np.vdot(change, self._predictor)),
            gradient=self.point.gradient + problem.rows.statistic(change) @ problem.design.wide,
        )

    def for_tree(self, tree: Tree) -> "Point | None":
        """Where to start with other sizes: as near as the model comes to the same means."""
        problem, T = self.problem, self.problem.design.wide
        pull = np.zeros(len(T))
        with np.errstate(all="ignore"):
            for rows, old in problem.likelihoods(self.beta):
                change = old.means.eta_under(tree) - rows.eta(T @ self.beta)
                pull += rows.statistic(old.means.weigh(change[:, None], old.w)[:, 0])
            step = _newton_step(replace(self.point, gradient=pull @ T), self.limit)[0]
            return replace(problem, tree=tree).at(self.beta + step)

    @cached_property
    def _predictor(self) -> Floats:
        problem = self.problem
        return problem.rows.eta(problem.design.wide @ self.beta) + problem.tree.origin


def fit(
    problem: Problem, start: Point | None = None, limit: Limit | None = None, within: float = EXACT
) -> Peak:
    """`limit` is one already found for these data, and `start` must then lie in it."""
    with np.errstate(all="ignore"):
        point, trusted = start or first_point(problem, limit), limit is not None
        for _ in range(_MOST_STEPS):
            step, gain, singular = _newton_step(point, limit)
            if not trusted and (singular or gain < within):
                # The gain also dwindles on the way to infinity, but then the steps do not.
                if not singular and _longest(problem, step) < 0.01:
                    return Peak(problem, point.beta + step, point.loglik + gain / 2, None)
                if gain < 1e-7:
                    limit, trusted = find_limit(problem, point.beta), True
                    if limit:
                        point = problem.at(point.beta + FAR * limit.direction) or point
                    continue
            elif gain < within:
                return Peak(problem, point.beta + step, point.loglik + gain / 2, limit)
            point = _climb(problem, point, step, gain)
    raise _failure()


def first_point(problem: Problem, limit: Limit | None) -> Point:
    for beta in problem.starts():
        if point := problem.at(beta + 2 * FAR * limit.direction if limit else beta):
            return point
    raise ConvergenceError(
        "The fit could not start: the offset puts some row beyond what its stage allows. For an "
        "area or a time, use it as the root of the life history."
    )


def _newton_step(point: Point, limit: Limit | None) -> tuple[Floats, float, bool]:
    """The step, twice the gain that it promises, and whether the information is singular."""
    g, K = point.gradient, point.information
    if limit:
        g, K = g @ limit.free, limit.free.T @ K @ limit.free
    if not len(g):
        return 0 * point.beta, 0.0, False
    K, sizes = _balanced(K)
    root, step, failed = lapack.dposv(K, g / sizes)
    singular = bool(failed or root.diagonal().min() < 3e-7 or sizes.min() < 1e-9 * sizes.max())
    if singular:
        values, axes = np.linalg.eigh(K)
        step = axes @ (g / sizes @ axes / np.maximum(values, 1e-14))
    step = step / sizes
    return limit.free @ step if limit else step, float(g @ step), singular


def _balanced(K: Floats) -> tuple[Floats, Floats]:
    """With a unit diagonal: counts in the millions have 1e12 times the information of survival."""
    sizes = np.sqrt(np.maximum(K.diagonal(), max(1e-20 * K.diagonal().max(initial=0), 1e-200)))
    return K / sizes / sizes[:, None], sizes


def _longest(problem: Problem, step: Floats) -> float:
    change = problem.design.wide @ step
    return max(float(np.abs(rows.change(change)).max()) for _, rows in problem.rows.chunks)


def _climb(problem: Problem, point: Point, step: Floats, gain: float) -> Point:
    # Counts in the thousands make the terms large, and the last gains are lost in their rounding.
    rounding = 1e-12 * abs(point.loglik) + 1e-9 if gain > 1e-3 else 1e-3
    share = min(1.0, 1e4 / float(np.abs(step).max()))
    for _ in range(70):
        least = point.loglik + 0.1 * share * gain - rounding
        if trial := problem.at(point.beta + share * step, least):
            return trial
        share /= 2
    raise _failure()


def _failure() -> ConvergenceError:
    return ConvergenceError(
        "The fit did not converge, so no estimates are given. Look for extreme values in the "
        "stages or the covariates, or try a simpler model."
    )
