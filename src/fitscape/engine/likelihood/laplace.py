"""The marginal likelihood at one point, with its exact gradient.

With A = Lambda' Z and H = Q + A W A' at the mode of h(u) = loglik - u'Qu / 2,

    L = h - log|H| / 2 + log|Q| / 2,

which is Laplace's approximation, and exact for Gaussian data. The restricted likelihood integrates
beta too, and so subtracts log|K / 2 pi| / 2, where K = X W X' less what the effects explain.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from fitscape._arrays import Floats
from fitscape.engine.least_squares import cross
from fitscape.engine.likelihood.covariance import congruence
from fitscape.engine.likelihood.design import Design
from fitscape.engine.likelihood.families import fisher_scaling
from fitscape.engine.likelihood.observations import Curvature, Observations, Spread, weighed

_MOST_STEPS = 40
_LONGEST_STEP = 6.0
# In eta. What is left of the last step is allowed for to first order.
_AT_THE_MODE = 1e-6


class NoMode(np.linalg.LinAlgError):
    """Newton's method found no maximum in the effects, or in beta with them."""


@dataclass(frozen=True, eq=False)
class Problem:
    """Parameters are [beta if it is outer, the entries of D, the observations' own]."""

    design: Design
    observations: Observations
    restricted: bool
    outer_beta: bool
    """Whether beta moves log|H|, so that it cannot be found together with the mode."""

    @cached_property
    def parts(self) -> tuple[slice, slice, slice]:
        p, k = len(self.design.X) * self.outer_beta, len(self.design.covariance)
        return slice(0, p), slice(p, p + k), slice(p + k, None)


class System:
    """The mixed-model equations for one set of weights. Beta's part is formed when first needed."""

    def __init__(self, design: Design, A: Floats, curvature: Curvature) -> None:
        self.design, self.A, self.curvature = design, A, curvature
        self._WA = weighed(curvature, A)
        self.factor = design.factorise(A, *self._WA)

    @cached_property
    def B(self) -> Floats:
        """(size, p): the effects that would best stand in for each column of X."""
        R, w = self._WA
        return self.factor.solve(self.design.to_effects(R, self.design.X, w))

    @cached_property
    def X_left(self) -> Floats:
        """What they leave of X."""
        left = self.design.to_rows(self.A, -self.B)
        left += self.design.X
        return left

    @cached_property
    def K(self) -> Floats:
        return cross(self.design.X, *weighed(self.curvature, self.X_left))

    @cached_property
    def _K_root(self) -> Floats:
        if not len(self.K):
            return self.K
        root, failed = lapack.dpotrf(self.K, lower=1)
        if failed:
            raise NoMode
        return np.asarray(root)

    @cached_property
    def K_inverse(self) -> Floats:
        if not len(self.K):
            return self.K
        return np.asarray(lapack.dpotrs(self._K_root, np.eye(len(self.K)), lower=1)[0])

    @property
    def K_log_determinant(self) -> float:
        return float(2 * np.log(self._K_root.diagonal()).sum())

    def solve(self, y: Floats, with_beta: bool) -> tuple[Floats, Floats | None, Floats]:
        """u, beta and their sum on the rows, for the right-hand side [A y, X y]."""
        design = self.design
        U = self.factor.solve(design.to_effects(self.A, y[None], design.ones))
        fitted = design.to_rows(self.A, U)[0]
        if not with_beta:
            return U[:, 0], None, fitted
        beta = self.K_inverse @ (self.X_left @ y)
        return U[:, 0] - self.B @ beta, beta, fitted + beta @ self.X_left

    def deviations(self, rng: np.random.Generator) -> tuple[Floats, Floats, Floats]:
        """One draw of how far u, beta and their sum on the rows lie from their joint mode."""
        u = self.factor.draw(rng)
        beta = self.K_inverse @ (self._K_root @ rng.standard_normal(len(self.K)))
        on_rows = self.design.to_rows(self.A, u[:, None])[0] + beta @ self.X_left
        return u - self.B @ beta, beta, on_rows


class Laplace:
    given_effects: float
    """The log-likelihood of the data at the mode of the effects."""

    def __init__(self, problem: Problem, parameters: Floats, eta: Floats) -> None:
        """`eta` is where the search for the mode starts: any earlier fit's will do."""
        self.problem, self.parameters, self.design = problem, parameters, problem.design
        self.beta, self.theta, self.own = (parameters[part] for part in problem.parts)
        self.axes, sds = self.design.covariance.axes(self.theta)
        self.root, self.inverse_root = self.axes * sds, (self.axes / sds).T
        self.A = self.root.T @ self.design.Z
        self._find_mode(eta)

    def _find_mode(self, eta: Floats) -> None:
        problem, design, observations = self.problem, self.design, self.problem.observations
        known = design.offset + self.beta @ design.X if problem.outer_beta else design.offset
        curvature = observations.at(eta, self.own)
        # The first eta need not be one that any u gives, and then there is no height to keep.
        u, height, reach = np.zeros(design.size), -np.inf, _LONGEST_STEP
        for _ in range(_MOST_STEPS):
            self.system = System(design, self.A, curvature)
            working = curvature.weigh(eta - known) + curvature.score
            self.u, beta, fitted = self.system.solve(working, not problem.outer_beta)
            self.beta, self.eta = self.beta if beta is None else beta, known + fitted
            step = self.eta - eta
            longest = float(np.abs(step).max())
            if not np.isfinite(longest):
                break
            if observations.is_quadratic:
                self.curvature = observations.at(self.eta, self.own)
                self.score, self.given_effects = self.curvature.score, self.curvature.loglik
                return
            if longest < _AT_THE_MODE:
                self.curvature, self._last_step = curvature, step
                self.score = curvature.score - curvature.weigh(step)
                self.given_effects = (
                    curvature.loglik + float((curvature.score + self.score) @ step) / 2
                )
                return
            share = first = min(1.0, reach / longest)
            while True:
                curvature = observations.at(eta + share * step, self.own)
                moved = u + share * (self.u - u)
                reached = curvature.loglik - design.penalty(moved) / 2
                if reached > height - 1e-9 * (1 + abs(height)) or share < 1e-3:
                    break
                share /= 2
            if not np.isfinite(reached):
                break
            eta, u = eta + share * step, moved
            # A row that is all but certain can have far to go, as at the end of a steep spline.
            reach *= 2 if share == first < 1 and height > -np.inf else 1
            height = reached if share == 1 or height > -np.inf else height
        raise NoMode

    @cached_property
    def loglik(self) -> float:
        design, system = self.design, self.system
        twice = (
            design.prior_log_determinant - design.penalty(self.u) - system.factor.log_determinant
        )
        if self.problem.restricted:
            twice += len(design.X) * np.log(2 * np.pi) - system.K_log_determinant
        if not self.problem.observations.is_quadratic:
            twice += 2 * float(self._tilt @ self._last_step)
        return self.given_effects + twice / 2

    @cached_property
    def spread(self) -> Spread:
        """The covariance of eta over what is integrated out: the effects, and then beta."""
        system = self.system
        spread = [(self.A, self.design.inverse_times(system.factor, self.A))]
        if self.problem.restricted:
            spread.append((system.X_left, system.K_inverse @ system.X_left))
        return spread

    @cached_property
    def _tilt(self) -> Floats:
        return self.curvature.tilt(self.spread)

    @cached_property
    def _trace_in_root(self) -> Floats:
        """Z W cov(eta, a row's u)"""
        trace = cross(self.design.Z, *weighed(self.curvature, self.spread[0][1]))
        for _, KX in self.spread[1:]:
            trace -= self.design.moments(self.system.B, self.curvature.weigh(KX))
        return trace

    @cached_property
    def trace(self) -> Floats:
        """The derivative of log|H| in the entries of D, with the weights held still."""
        covariance = self.design.covariance
        return 2 * covariance.by_parameter(self._trace_in_root, self.inverse_root, self.theta)

    @cached_property
    def _gradients(self) -> tuple[Floats, Floats, Floats | None]:
        """In eta and in Lambda; and how the mode shifts with the weights."""
        problem, design = self.problem, self.design
        pull, shift, in_root = self.score, None, -self._trace_in_root
        if not problem.observations.is_quadratic:
            # The weights move with eta, both directly and as the mode responds.
            response, _, shift = self.system.solve(self._tilt, not problem.outer_beta)
            pull = self.score + self._tilt - self.curvature.weigh(shift)
            in_root += design.moments(response, self.score)
        return pull, in_root + design.moments(self.u, pull), shift

    @cached_property
    def gradient(self) -> Floats:
        design, (pull, in_root, shift) = self.design, self._gradients
        return np.concatenate(
            [
                design.X @ pull if self.problem.outer_beta else [],
                design.covariance.by_parameter(in_root, self.inverse_root, self.theta),
                self.curvature.own_gradient(self.spread, shift),
            ]
        )

    def directions(self, u: Floats, score: Floats) -> Floats:
        """(k, n): the change in the data's covariance with each variance parameter, times `score`.

        `u` must be the effects that go with that score, Q^-1 A score.
        """
        design, covariance = self.design, self.design.covariance
        own, at = self.curvature.own_directions(score), covariance.penalised
        F = np.empty((len(covariance) + len(own), len(score)))
        F[len(covariance) :] = own
        for run in design.runs:
            Z, part = design.Z[:, run], F[: len(covariance), run]
            spread = self.inverse_root.T @ (
                u[design.index]
                if design.is_dense
                else design.own(u[:, None], design.ones[None], run)
            )
            for row, i, j in zip(part, covariance.i.tolist(), covariance.j.tolist(), strict=True):
                np.multiply(Z[i], spread[j], out=row)
                if i != j:
                    row += Z[j] * spread[i]
            if len(at):
                part[~covariance.is_entry] = 0
                part += covariance.through_penalties(self.theta)[1].T @ (Z[at] * spread[at])
        return F

    def average_information(self, F: Floats) -> Floats:
        """F P F' / 2"""
        system, WF = self.system, weighed(self.curvature, F)
        on_effects, on_beta = self.design.to_effects(self.A, *WF), cross(system.X_left, *WF)
        explained = on_effects.T @ system.factor.solve(on_effects)
        return (cross(F, *WF) - explained - on_beta.T @ system.K_inverse @ on_beta) / 2

    @cached_property
    def observed(self) -> tuple[Floats, Floats]:
        """For the variance parameters: average information, and the scatter's part of 2 dL."""
        F = self.directions(self.u, self.score)
        return self.average_information(F), F @ self.score

    @cached_property
    def information(self) -> Floats:
        """Nearly Fisher's information, for all the parameters.

        Each variance is treated along D's own axes, where it is nearly free of the others.
        """
        (B, squares), covariance = self.observed, self.design.covariance
        p, k, i, j = self.problem.parts[0].stop, len(covariance), covariance.i, covariance.j
        own_ratio, own_floor = self.curvature.own_information(squares[k:], self.gradient[p + k :])
        trace, T = self.trace, np.eye(len(B))
        if covariance.blocks:
            T[:k, :k] = congruence(self.axes, i, j)
            B, squares, trace = T.T @ B @ T, squares @ T, trace @ T[:k, :k]
            T[:k, :k] = congruence(self.axes.T, i, j)
        variances = covariance.variances
        ratio, floor = fisher_scaling(squares[variances], trace[variances], covariance.counts)
        scale = np.sqrt(np.concatenate([2 / (1 / ratio[i] + 1 / ratio[j]), own_ratio]))
        floor = np.concatenate([np.sqrt(floor[i] * floor[j]), own_floor])
        # Where the design says nothing of a variance, rounding error alone must not move it.
        floor += 1e-6 / (1 + np.abs(self.parameters[p:]).max(initial=0)) ** 2
        B = B * scale * scale[:, None]
        np.fill_diagonal(B, np.maximum(B.diagonal(), floor / 4))
        whole = np.zeros((p + len(B),) * 2)
        whole[p:, p:] = T.T @ B @ T
        if not covariance.is_entry.all():
            own = self.problem.parts[1]
            whole[own, own] += covariance.bend(self.theta, self._gradients[1], self.inverse_root)
        if p:
            whole[:p, :p] = self.system.K
        return whole
