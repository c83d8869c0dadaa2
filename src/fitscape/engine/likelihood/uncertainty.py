"""Errors at an optimum, and which variances the design cannot tell apart."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from fitscape._arrays import Floats, Ints
from fitscape.engine.likelihood.fitting import Optimum
from fitscape.engine.likelihood.laplace import Laplace

_NUDGE = 3e-4  # standard errors
_AT_ONCE = 32  # contrasts, which share a pass over the design


@dataclass(frozen=True, eq=False)
class Uncertainty:
    beta: Floats
    """Its covariance."""
    variances: Floats
    """The covariance of the entries of D and the observations' own parameters."""
    between: Floats
    """That of beta with those."""
    hidden: Floats
    """(r, k): orthonormal changes in those that leave the distribution of the data as it is."""

    @staticmethod
    def at(optimum: Optimum) -> "Uncertainty":
        point = optimum.point
        p = point.problem.parts[0].stop
        hidden = _hidden_changes(point)
        beta, variances = point.system.K_inverse, _inverse(point.information[p:, p:])
        between = np.zeros((len(beta), len(variances)))
        if not point.problem.observations.is_quadratic and p and not len(hidden):
            free = np.flatnonzero(~optimum.region.on_edge(point.parameters))
            H = _observed_information(optimum, free)
            if (
                H is not None
                and np.linalg.eigvalsh(H / np.sqrt(np.abs(np.outer(*[H.diagonal()] * 2))))[0] > 1e-7
            ):
                # Unlike K, this allows for beta moving with the variances.
                V, inner = np.linalg.inv(H).astype(np.float64), free[p:] - p
                beta, between[:, inner] = V[:p, :p], V[:p, p:]
                variances[inner], variances[:, inner] = 0, 0
                variances[np.ix_(inner, inner)] = V[p:, p:]
        return Uncertainty(beta, variances, between, hidden)


def _inverse(B: Floats) -> Floats:
    """Passing over the directions in which there is no information."""
    root = np.sqrt(np.maximum(B.diagonal(), 1e-100))
    values, axes = np.linalg.eigh(B / root / root[:, None])
    axes = axes / root[:, None]
    return np.asarray(axes / np.where(values > 1e-8, values, np.inf) @ axes.T)


def _observed_information(optimum: Optimum, free: Ints) -> Floats | None:
    """By differences of the exact gradient; None if a nearby point has no mode."""
    point = optimum.point
    H = np.empty((len(free), len(free)))
    for column, k in enumerate(free):
        nudged = point.parameters.copy()
        nudged[k] += (step := _NUDGE / np.sqrt(point.information[k, k]))
        try:
            H[:, column] = (point.gradient - optimum.near(nudged).gradient)[free] / step
        except np.linalg.LinAlgError:
            return None
    return (H + H.T) / 2


def _hidden_changes(point: Laplace) -> Floats:
    """Information from the data can lack a direction by chance; that from many probes cannot."""
    sizes = 1 + np.abs(point.parameters[point.problem.parts[0].stop :])

    def null_space(B: Floats, below: float) -> Floats:
        root = np.sqrt(np.where(B.diagonal() * sizes**2 > 1e-12, B.diagonal(), np.inf))
        values, axes = np.linalg.eigh(B / root / root[:, None])
        return np.asarray(axes[:, values < below] / np.where(np.isinf(root), 1, root)[:, None])

    if not null_space(point.observed[0], 1e-6).size:
        return np.empty((0, len(sizes)))
    rng, total = np.random.default_rng(0), np.zeros((len(sizes),) * 2)
    for _ in range(8):
        noise = rng.standard_normal(len(point.eta))
        u, _, fitted = point.system.solve(point.curvature.weigh(noise), with_beta=True)
        total += point.average_information(
            point.directions(u, point.curvature.weigh(noise - fitted))
        )
    return np.asarray(np.linalg.qr(null_space(total, 1e-9))[0].T)


def sensitivities(point: Laplace, contrasts: Floats) -> Floats:
    """(c, k): how the log variance of each of `contrasts` times beta moves with each variance."""
    system, found = point.system, np.zeros((len(contrasts), len(point.theta) + len(point.own)))
    weights = contrasts @ system.K_inverse
    variances = np.einsum("ck,ck->c", weights, contrasts)
    for some in np.array_split(np.flatnonzero(variances > 0), 1 + len(found) // _AT_ONCE):
        for c, left in zip(some, weights[some] @ system.X_left, strict=True):
            score = point.curvature.weigh(left)
            found[c] = point.directions(system.B @ weights[c], score) @ score / variances[c]
    return found


def satterthwaite_df(slopes: Floats, variances: Floats) -> Floats:
    """From the `sensitivities`, and the covariance of the variance parameters."""
    spread = np.einsum("ck,kl,cl->c", slopes, variances, slopes)
    return np.where(spread > 0, np.maximum(2 / np.where(spread > 0, spread, 1), 1), np.inf)


def variance_intervals(
    value: Floats, std_error: Floats, trace: Floats, most_df: Floats
) -> tuple[Floats, Floats]:
    """95% intervals that cannot pass zero, and are exact for a balanced design with known noise.

    The data show a variance v only as V = v + c, c being the noise in a level's mean, and V is
    estimated as a chi-square. Its df and V follow from the standard error, V sqrt(2 / df), and
    from the trace in the gradient, df / V.
    """
    with np.errstate(all="ignore"):
        df = np.clip((trace * std_error) ** 2 / 2, 1, np.maximum(most_df, 1))
        V = np.maximum(std_error * np.sqrt(df / 2), value)
        df = 2 * (V / std_error) ** 2
        lower, upper = (value + V * (df / chdtri(df, tail) - 1) for tail in (0.025, 0.975))
    return np.maximum(lower, 0), upper
