"""The generations to come, if each line goes on as it has."""

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Mask
from fitscape.engine.response import recursion as r
from fitscape.engine.response.forward import run
from fitscape.engine.response.series import BETA, DELTA, truncation_keeping
from fitscape.experiments.fit import Fit
from fitscape.tables.errors import OptionError
from fitscape.tables.options import positive, whole

MOST_AHEAD = 200
_DRAWS, _MOST_VALUES = 2_000, 10_000_000


def projection(fit: Fit, generations: int, kept: float | None, seed: int) -> pd.DataFrame:
    basis, experiment = fit.basis, fit.experiment
    L = len(experiment.lines)
    whole(
        "generations to project",
        generations,
        1,
        max(min(MOST_AHEAD, _MOST_VALUES // _DRAWS // L), 1),
    )
    rng, problem = np.random.default_rng(whole("seed", seed, 0)), basis.problem.filtered
    covariance = basis.curvature.covariance * np.outer(fit.widening, fit.widening)
    drawn = rng.multivariate_normal(
        basis.p, covariance, _DRAWS, check_valid="ignore", method="eigh"
    )
    xs = [np.clip(problem.x_of(p), *problem.limits) for p in drawn]
    points = ((x, problem.at(x)) for x in xs)
    usable = [(problem.p_of(x), point.last) for x, point in points if np.isfinite(point.loglik)]
    p = np.array([p for p, _ in usable]).T[..., None]
    last = np.array([last for _, last in usable]).transpose(2, 0, 1)

    i, delta = _selection(fit, kept)
    drifts = fit.allows_drift or fit.model.is_random
    q = drifts * _mean_over(1 / experiment.breeders, experiment.parents)
    # Where the line has drifted to is itself uncertain.
    push = last[11] + np.sqrt(np.maximum(last[12], 0)) * rng.normal(size=last[0].shape)
    state = (last[0] + push, *last[1:8])

    def selection(_: int, VP: Floats) -> tuple[Floats, Floats, Floats]:
        return i / np.sqrt(VP), delta, q

    form, laplace = problem.form, fit.model.needs_laplace
    path = run(p, form, state, generations + 1, selection, rng, variance_drifts=laplace)
    mu, VA, VP = path[..., 1:]
    n = _mean_over(experiment.sizes, experiment.seen)[:, None]
    with np.errstate(all="ignore"):
        noise = np.sqrt(VP / n + (p[r.VME] + p[r.VGE])[..., None]) * rng.normal(size=mu.shape)
    origin, unit = fit.scaled.origin, fit.scaled.unit
    lower, upper = origin + unit * _quantiles(mu + noise, [0.025, 0.975])
    columns = {"mean": origin + unit * _quantiles(mu, [0.5])[0], "lower": lower, "upper": upper}
    columns["additive_variance"] = unit**2 * _quantiles(VA, [0.5])[0]
    columns["phenotypic_variance"] = unit**2 * _quantiles(VP, [0.5])[0]
    generation = experiment.first + experiment.lengths[:, None] + np.arange(generations)
    places = {"line": np.repeat(experiment.lines, generations), "generation": generation.ravel()}
    return pd.DataFrame(places | {name: values.ravel() for name, values in columns.items()})


def _quantiles(draws: Floats, levels: list[float]) -> Floats:
    """Blank where more than a few draws have overflowed or run out of variance."""
    known = np.isfinite(draws).sum(axis=0)
    ordered = np.sort(np.where(np.isfinite(draws), draws, np.nan), axis=0)
    places = np.rint(np.multiply.outer(levels, np.maximum(known - 1, 0))).astype(np.intp)
    return np.where(known > 0.95 * len(draws), np.take_along_axis(ordered, places, 0), np.nan)


def _mean_over(values: Floats, chosen: Mask) -> Floats:
    return np.asarray(np.where(chosen, values, 0).sum(axis=1) / np.maximum(chosen.sum(axis=1), 1))


def _selection(fit: Fit, kept: float | None) -> tuple[Floats, Floats]:
    """Each line's intensity and delta: the means of its last five rounds of selection."""
    data, selected = fit.scaled.series.data, fit.experiment.selected
    recent = selected & (np.cumsum(selected[:, ::-1], axis=1)[:, ::-1] <= 5)
    i = _mean_over(data[BETA] * np.sqrt(fit.scaled.variances), recent)
    if kept is None:
        return i, _mean_over(data[DELTA], recent)
    if positive("kept", kept) > 1:
        raise OptionError(f"kept is the fraction that breeds, at most 1, and not {kept!r}.")
    intensity, delta = truncation_keeping(kept)
    return np.sign(i) * intensity, np.abs(np.sign(i)) * delta
