"""The highest peak of a likelihood that may have many, with no start from the user."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.response import recursion as r
from fitscape.engine.response.problem import LAG_WEIGHTS, Peak, Problem
from fitscape.engine.response.series import BETA, MEAN

_ALIKE = 1e-3
_RUGGED = (r.KG, r.KC, r.S, r.EPSILON)
_FIRST_STEPS = 12


def search(problem: Problem, starts: Sequence[Floats] = (), *, rounds: int = 2) -> list[Peak]:
    """The distinct peaks that were found, the highest first; none if no point is possible."""
    with np.errstate(all="ignore"):
        if not rounds:
            return _distinct([finish(problem, problem.climb(p)) for p in starts])
        nested = [
            peak.p for simpler in _nested(problem) for peak in search(simpler, rounds=rounds)[:1]
        ]
        peaks = [problem.climb(p) for p in (*starts, *(nested or [_guess(problem)]))]
        rng, count = np.random.default_rng(0), _effort(problem)
        if problem.free and not np.isfinite(max(map(_height, peaks))):
            count = 50
        for _ in range((3 if problem.signed else 1) * rounds * bool(count)):
            # Every start gets a few steps, and the most promising go on.
            scattered = _scatter(problem, max(peaks, key=_height).p, count, rng)
            steps = 60 if r.KG in problem.free and _is_short(problem) else _FIRST_STEPS
            tried = [problem.climb(p, steps, 1e-3) for p in scattered]
            peaks += [problem.climb(peak.p) for peak in _distinct(tried, 0.02)[: 1 + count // 6]]
        peaks += [problem.climb(p) for peak in _distinct(peaks)[:1] for p in _beside(problem, peak)]
        peaks = _distinct(peaks)
        for k, peak in enumerate(peaks[:3]):
            if peak.loglik > peaks[0].loglik - 2:
                peaks[k] = finish(problem, peak)
        return _distinct(peaks)


def finish(problem: Problem, peak: Peak) -> Peak:
    for _ in range(3):
        x = problem.x_of(peak.p)
        if problem.unclimbed(x, problem.at(x)) < 1e-6:
            break
        before, peak = peak, max(peak, problem.climb(problem.polish(peak.p).p), key=_height)
        if peak.loglik < before.loglik + _ALIKE:
            break
    return peak


def _height(peak: Peak) -> float:
    return peak.loglik


def _distinct(peaks: list[Peak], gap: float = 1e-6) -> list[Peak]:
    kept: list[Peak] = []
    for peak in sorted(peaks, key=_height, reverse=True):
        if np.isfinite(peak.loglik) and (not kept or kept[-1].loglik - peak.loglik > gap):
            kept.append(peak)
    return kept


def _nested(problem: Problem) -> Iterator[Problem]:
    """Simpler models, from whose peaks this one starts, so that it never fits worse."""
    free = set(problem.free)
    lags = [(r.KA3, r.KE3), (r.KA2, r.KE2)]
    if problem.signed and free.intersection(LAG_WEIGHTS):
        yield replace(problem, signed=False)
    if longest := next((pair for pair in lags if free.intersection(pair)), None):
        yield problem.holding(tuple(free.intersection(longest)), r.neutral())
    elif free >= {r.RA, r.RE, r.KA1, r.KE1}:
        yield problem.holding((r.RA, r.RE), r.neutral())
        yield problem.holding((r.KA1, r.KE1), r.neutral())
    elif r.THETA in free:
        yield replace(problem.holding((r.THETA,), r.neutral()), tied=True)


def _guess(problem: Problem) -> Floats:
    """Constant variances, with VA from the regression of the means on the summed gradients."""
    series, p = problem.series, problem.given.copy()
    summed = (np.cumsum(series.data[BETA], axis=1) - series.data[BETA])[series.seen]
    VA = np.clip(summed @ series.data[MEAN][series.seen] / (summed @ summed + 1e-12), 0.05, 0.9)
    p[[r.MU1, r.A1, r.E1]] = 0, VA, 1 if problem.form[r.SCALE] == r.BY_VP else 1 - VA
    return p


def _is_short(problem: Problem) -> bool:
    return len(problem.series.means) < 50


def _effort(problem: Problem) -> int:
    """The number of random starts in a round. Short series have the most peaks, and cost least."""
    free = set(problem.free)
    lags, rugged = len(free.intersection(LAG_WEIGHTS)), len(free.intersection(_RUGGED))
    count = (
        rugged + 2 * (r.KG in free and _is_short(problem)) + 6 * (r.THETA in free) + (len(free) > 5)
    )
    if free.intersection(r.LAGS):
        count += 1 + lags * lags // 3 * (3 if problem.signed else 1)
    shortness = np.clip((116 / len(problem.series.means)) ** 1.5, 1, 30 if lags < 4 else 8)
    return int(count * shortness)


def _scatter(problem: Problem, centre: Floats, count: int, rng: np.random.Generator) -> Floats:
    means, p = problem.series.means, np.tile(centre, (count, 1))
    span, wild = max(np.ptp(means), 1), 1 + _is_short(problem)
    p[:, r.MU1] = rng.normal(0, 0.25 * wild, count)
    p[:, r.A1] = (centre[r.A1] + 0.02) * np.exp(rng.normal(0, 0.4 * wild, count))
    p[:, [r.DRIFT, r.LOCI]] = np.minimum(1.1 * rng.random((count, 2)), 1) ** 4
    p[:, r.KA] = rng.uniform(0.3, 1, count)
    # Evenly spread, since a peak can lie between any two predicted means.
    p[:, r.THETA] = means.min() + np.ptp(means) * (np.arange(count) + rng.random()) / count
    sizes = np.exp(rng.normal(wild - 1, 0.8 * wild, (count, 4))) / span
    p[:, _RUGGED] = rng.normal(size=(count, 4)) * sizes * [2, 0.5 / wild**2, 1, 0.5 / wild]
    # A short series can be fitted by a response that stops at once.
    sudden = p[: count * _is_short(problem) : 2]
    sudden[:, r.KG] = -np.exp(rng.normal(3, 0.6, len(sudden)))
    sudden[:, [r.MU1, r.KC]] *= 0.4
    p[:, [r.KG, r.KC]] /= span ** problem.form[r.SQUARED]
    T = problem.series.data.shape[2]
    for constant, weights in r.LAGS.items():
        # A and E have their peaks almost apart, so often one of them stays where it did best.
        moved = np.flatnonzero(rng.random(count) < 0.7)
        if own := [j for j in weights if j in problem.free]:
            draw = _signed_weights if problem.signed else _weights
            p[moved[:, None], own] = draw(len(moved), len(own), T, rng)
        k = p[moved[:, None], weights]
        size = np.maximum(np.abs(k).sum(axis=1), 1) ** 2
        first_step = rng.normal(0, 2 / T, len(k)) / size
        p[moved, constant] = 1 - k.sum(axis=1) + first_step
    if problem.signed and r.KA2 in problem.free:
        # An additive variance that is twice as large in every other generation, and else zero.
        swings, growth = p[::4], rng.normal(0, 0.15, len(p[::4]))
        swings[:] = centre
        swings[:, r.KA1], swings[:, r.KA2], swings[:, r.KA3] = -0.9, 1 + growth, 0
        swings[:, r.RA], swings[:, r.A1] = -growth - 0.02, 1.8 * _guess(problem)[r.A1]
    return p


def _weights(count: int, lags: int, T: int, rng: np.random.Generator) -> Floats:
    """They sum to about 1, unless the series is too short to explode."""
    total = np.exp(rng.normal(0, min(60 / T**2, 2.5), (count, 1)))
    return np.asarray(rng.dirichlet(np.full(lags, 0.3), count) * total)


def _signed_weights(count: int, lags: int, T: int, rng: np.random.Generator) -> Floats:
    """From the roots of the recursion: one for the trend, and others that swing or die away."""
    roots = rng.uniform(-1.6, 1, (count, lags)).astype(complex)
    roots[:, 0] = rng.normal(1, 1 / T, count)
    if lags == 3:
        pairs = rng.random(count) < 0.5
        turn = rng.uniform(0.6, 1.1, count) * np.exp(1j * rng.uniform(0, np.pi, count))
        roots[pairs, 1], roots[pairs, 2] = turn[pairs], turn[pairs].conj()
    return np.array([-np.poly(own)[1:].real for own in roots]).reshape(count, lags)


def _beside(problem: Problem, peak: Peak) -> Floats:
    """With theta just past each of the nearest kinks."""
    if r.THETA not in problem.free or not problem.form[r.CANALIZED]:
        return np.empty((0, len(peak.p)))
    kinks = np.unique(problem.at(problem.x_of(peak.p)).rows[4][problem.series.seen])
    gaps = np.concatenate([kinks[:1] - 0.1, (kinks[1:] + kinks[:-1]) / 2, kinks[-1:] + 0.1])
    nearest = gaps[np.argsort(np.abs(gaps - peak.p[r.THETA]))[:4]]
    p = np.tile(peak.p, (len(nearest), 1))
    p[:, r.THETA] = nearest
    return p
