"""Least-squares gradients with errors from an aster model (Shaw et al. 2008).

The model has the regression's own terms on the stages of fitness, so regressing its fitted values
gives the same gradients. What it adds is the variance of each individual's fitness.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import Runner
from fitscape.models.aster.effects import intercepts
from fitscape.models.aster.fit import Fit, Pooled
from fitscape.models.aster.model import Part, Structure
from fitscape.selection.gradients.lande_arnold import lande_arnold, with_errors
from fitscape.selection.gradients.selection import Selection
from fitscape.selection.population import Target
from fitscape.selection.regression import Regression
from fitscape.selection.settings import Uncertainty
from fitscape.tables.errors import EstimationError

# How far the scatter of fitness may pass the model's, in variance, before its errors are refused.
MOST_EXCESS = 1.25


def with_aster_errors(
    regression: Regression, uncertainty: Uncertainty, *, insist: bool
) -> Selection:
    """Unless it is to `insist`, refuses if fitness varies more than the model allows."""
    jackknife, target = replace(uncertainty, errors="jackknife"), regression.target
    selection = lande_arnold(regression, jackknife)
    mean, variance = _moments(regression, uncertainty.runner)
    pulls, notes = dict(_pulls(regression)), dict(selection.notes)

    squares = pulls["beta"] ** 2
    excess = float(((target.W - mean) ** 2 @ squares / (variance @ squares)).max())
    if not excess < MOST_EXCESS:
        why = f"fitness varies {excess:.1f} times as much as the aster model allows"
        if not insist:
            raise EstimationError(f"{why}.")
        notes["misfit"] = f"These errors are too small: {why}. The jackknife is safer."

    sampled: dict[str, Estimates] = {}
    if uncertainty.errors == "aster":
        fitted = Target(replace(target.population, W=mean))
        sampled = with_errors(Regression.of(fitted, quadratic=bool(regression.pairs)), jackknife)[0]
    estimates = dict(selection.estimates)
    for name, pull in pulls.items():
        V = (pull.T * variance) @ pull
        if name in sampled and (of_traits := sampled[name].covariance) is not None:
            V += of_traits
        estimates[name] = Estimates.from_variance(estimates[name].value, V, regression.fit.df)
    return replace(selection, estimates=estimates, notes=notes)


def _moments(regression: Regression, runner: Runner) -> tuple[Floats, Floats]:
    """The fitted mean and variance of each individual's lifetime fitness."""
    population = regression.target.population
    lives = population.lives
    assert lives
    groups = population.group == np.arange(1, len(population.sizes))[:, None]
    columns, life = np.vstack([groups, regression.fit.X.T]), lives.life
    part = Part(life.is_fitness.astype(float), columns, tuple(map(str, range(len(columns)))))
    fit = Fit.of(Pooled.of(Structure(lives, False, intercepts(life, [], ()), [part])), lives.y)
    return fit.fitness_moments(runner.seed)


def _pulls(regression: Regression) -> Iterator[tuple[str, Floats]]:
    """(n, k): the change in each estimate with each individual's absolute fitness."""
    target = regression.target
    linear = {"differential": target.centred(target.z) / (target.n - len(target.sizes))}
    for name, (fit, columns) in regression.coefficients().items():
        linear[name] = fit.X @ fit.unscaled_covariance[:, columns]
    for name, pull in linear.items():
        for rows in target.slices:
            # Each individual also moves its group's mean fitness.
            pull[rows] -= target.w[rows] @ pull[rows] / len(pull[rows])
            pull[rows] /= target.W[rows].mean()
        yield name, pull
