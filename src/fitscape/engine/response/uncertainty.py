"""Standard errors and profile intervals, and the peaks at which they mean nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.engine.estimates import Z95
from fitscape.engine.response import recursion as r
from fitscape.engine.response.problem import FAR, Peak, Problem
from fitscape.engine.response.search import finish
from fitscape.engine.response.series import BETA, Q

_FLAT = 1e-9
_RUNAWAY_WEIGHT = 30
_REACH = FAR / 10


class Curvature(NamedTuple):
    covariance: Floats
    """(p, p), with the parameters on a bound or a ridge held still."""
    status: dict[int, str]
    """"bound", "kink" or "ridge", for those that are on one."""
    rough: bool
    """Whether the peak is not smooth, so that the errors are from the expected information."""

    def errors(self) -> Floats:
        errors = np.sqrt(self.covariance.diagonal())
        errors[list(self.status)] = np.nan
        return np.asarray(errors)


def curvature(problem: Problem, p: Floats) -> Curvature:
    x, free, M = problem.x_of(p), np.array(problem.free, np.intp), problem.linear[1]
    point = problem.at(x)
    inside = (x > problem.limits[0] + 1e-10) & (x < problem.limits[1] - 1e-10)
    status = dict.fromkeys(free[~inside].tolist(), "bound")
    size = np.sqrt(point.information.diagonal())
    inside &= ~(flat := size < 1e-6)
    ridge = flat | (np.abs(p[free]) > _REACH)
    for constant, weights in r.LAGS.items():
        if np.abs(p[list(weights)]).max() > _RUNAWAY_WEIGHT:
            ridge |= np.isin(free, (constant, *weights)) & inside
    # A parameter on a bound is on a ridge too, if leaving the bound would cost nothing.
    inside |= ~flat & (np.abs(point.gradient) < 1e-4 * size)
    size, M = size[inside], M[inside]
    expected = point.information[np.ix_(inside, inside)] / np.outer(size, size)
    values, vectors = np.linalg.eigh(expected)
    determined = vectors[:, values > _FLAT]
    for direction in vectors[:, values <= _FLAT].T:
        moved = np.where(np.abs(direction) > 1e-3, direction, 0) / size
        ridge |= np.abs(moved @ M)[free] > 1e-6 * np.abs(moved).max()

    kinked = problem.form[r.CANALIZED] and not problem.form[r.SQUARED] and r.THETA in problem.free
    reached = np.arange(point.rows.shape[2]) < problem.series.lengths[:, None]
    if kinked and np.abs(point.rows[4][reached] - p[r.THETA]).min() < 1e-4:
        status[r.THETA] = "kink"
    rough = "kink" in status.values() or problem.unclimbed(x, point) > 1e-4
    information = determined.T @ expected @ determined
    if not rough and len(size):
        observed = determined.T @ _observed(problem, x, point.gradient, inside, size) @ determined
        rough = not (np.isfinite(observed).all() and np.linalg.eigvalsh(observed)[0] > 0)
        information = information if rough else observed
    root = (determined / size[:, None]).T @ M
    status |= dict.fromkeys(free[ridge].tolist(), "ridge")
    return Curvature(root.T @ np.linalg.solve(information, root), status, bool(rough))


def _observed(problem: Problem, x: Floats, gradient: Floats, inside: Mask, size: Floats) -> Floats:
    """Minus the Hessian, from differences of the exact gradient, in units of `size`."""
    h = 1e-6
    steps = np.eye(len(x))[inside] * h / size[:, None]
    steps[(x + steps > problem.limits[1]).any(axis=1)] *= -1
    change = np.array([gradient - problem.at(x + s).gradient for s in steps])
    scaled = change[:, inside] / size / (h * np.sign(steps.sum(axis=1, keepdims=True)))
    return np.asarray((scaled + scaled.T) / 2)


def dispersion(problem: Problem, p: Floats) -> Floats:
    """By how much each parameter's sampling variance exceeds what the likelihood says.

    Where variance is lost to drift, the variance within families wanders too, by sqrt(2 / Ne) of
    itself. That builds up too slowly to show between generations, so in the filter it would only
    bias Ne. And the chance changes among families, which the filter sees only in the means, can
    mimic a mechanism that changes VA.
    """
    factors, series = np.ones(len(p)), problem.series
    if problem.form[r.FINITE]:
        VP, VA = problem.at(problem.x_of(p)).rows[2:4, series.seen]
        beta, q = series.data[[BETA, Q]][:, series.seen]
        whole, weights = r.wander(True, VA, VP, beta, 1), beta * beta
        if total := weights @ (whole * q):
            factors += p[r.DRIFT] * (weights @ (whole - VA)) / total
            among = weights @ ((whole - VA) * q) / total
            factors[[r.EPSILON, r.KG, r.S]] += among
            # They mimic a loss to drift too, even where there is none.
            factors[r.DRIFT] = max(factors[r.DRIFT], 1 + among)
        factors[[r.MU1, r.E1, r.KC, r.VME, r.VGE]] = 1
    return factors


def profile(
    problem: Problem, peaks: Sequence[Peak], j: int, error: float, z: float = Z95
) -> tuple[float, float]:
    """Where the root of the deviance is z. It takes in any other peak that is high enough."""
    rivals = [peak for peak in peaks if 2 * (peaks[0].loglik - peak.loglik) < z**2]
    ends = []
    for side in (-1, 1):
        start = max(rivals, key=lambda peak: side * peak.p[j])
        with np.errstate(all="ignore"):
            ends.append(_end(problem, peaks[0].loglik, start, j, side * z * error, z))
    return ends[0], ends[1]


def _end(problem: Problem, top: float, start: Peak, j: int, stride: float, z: float) -> float:
    """Walk out, then close in, on the root of the deviance, which is nearly straight."""
    inner, outer = (start.p[j], np.sqrt(2 * max(top - start.loglik, 0))), None
    p, side = start.p, np.sign(stride)
    place, limit = inner[0] + stride, problem.bounds[int(side > 0), j]
    for attempt in range(60):
        place = limit if side * (place - limit) > 0 else place
        trial = p.copy()
        trial[j] = place
        held = problem.holding((j,), trial)
        # A trend's first step is kept, since a lag's weight alone could make the series explode.
        peak = held.climb(p, 60, 1e-6)
        if np.isfinite(peak.loglik) and top - peak.loglik > z**2 / 2 and attempt < 12:
            peak = finish(held, peak)
        root = np.sqrt(2 * max(top - peak.loglik, 0))
        if abs(root - z) < 1e-3:
            break
        if root < z:
            if place == limit or abs(place) > _REACH:
                return float(limit if abs(limit) < FAR else side * np.inf)
            inner, p = (place, root), peak.p
        else:
            outer = place, min(root, 4 * z)
        if outer is None:
            place = start.p[j] + (place - start.p[j]) * min(z / max(root, 1e-9) * 1.01, 3)
        elif abs(outer[0] - inner[0]) < 1e-5 * abs(stride):
            break
        else:
            share = (z - inner[1]) / (outer[1] - inner[1]) if attempt % 4 != 3 else 0.5
            place = inner[0] + share * (outer[0] - inner[0])
    return float(place)
