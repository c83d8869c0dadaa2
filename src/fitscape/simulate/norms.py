"""Simulated reaction norms, by the protocol of Ramakers et al. (2020)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.engine.replicates import MOST_VALUES
from fitscape.simulate.drawing import generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import positive, whole

_TRIES = 32
_WITHIN = 1 / 15  # of its target: 2.8 to 3.2, in the paper


def check_variances(**values: float) -> None:
    """Variances and correlations, by their keywords."""
    for name, value in values.items():
        if len(number := numbers(name, value)) > 1:
            raise OptionError(f"{name} takes one number.")
        if name.endswith("correlation") and abs(number[0]) > 1:
            raise OptionError(f"{name} must be from -1 to 1.")
        if not name.endswith("correlation") and number[0] < 0:
            raise OptionError(f"{name} is a variance, and cannot be below 0.")


class Drawn(NamedTuple):
    x: Floats
    residual_variances: Floats
    first: Ints
    """Each individual's first environment."""
    y: Floats
    """(individuals, records)"""


@dataclass(frozen=True)
class Protocol:
    """The keywords of `reaction_norms`."""

    individuals: int
    records: int
    environments: int
    environment_variance: float
    slope: float
    individual_variance: float
    slope_variance: float
    slope_correlation: float
    period_variance: float
    residual_variance: float
    residual_spread: float
    residual_correlation: float

    def __post_init__(self) -> None:
        whole("records", self.records, 2, whole("environments", self.environments, 3, 1000))
        whole("individuals", self.individuals, 5, MOST_VALUES // self.records**2)
        positive("environment_variance", self.environment_variance)
        positive("residual_variance", self.residual_variance)
        numbers("slope", self.slope)
        names = ["individual_variance", "slope_variance", "period_variance", "residual_spread"]
        names += ["slope_correlation", "residual_correlation"]
        check_variances(**{name: getattr(self, name) for name in names})

    def _environments(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """And their residual variances, whose correlation with them is exactly that asked for."""
        r, spread = self.residual_correlation, self.residual_spread
        for _ in range(200):
            x, w = rng.standard_normal((2, _TRIES, self.environments))
            z, w = (own - own.mean(axis=1, keepdims=True) for own in (x, w))
            w -= z * ((z * w).sum(axis=1) / (z * z).sum(axis=1))[:, None]
            sd_z, sd_w = (own.std(axis=1, ddof=1, keepdims=True) for own in (z, w))
            varying = spread**0.5 * (r * sd_w * z + (1 - r**2) ** 0.5 * sd_z * w)
            variances = self.residual_variance + varying
            near = np.abs(varying.var(axis=1, ddof=1) - spread) <= _WITHIN * spread
            if len(good := np.flatnonzero(near & (variances.min(axis=1) > 0))):
                return x[good[0]] * self.environment_variance**0.5, variances[good[0]]
        raise OptionError(
            "With this residual_spread some residual variance would be negative. Lower it, or "
            "raise residual_variance."
        )

    def draw(self, rng: np.random.Generator) -> Drawn:
        x, variances = self._environments(rng)
        first = rng.integers(self.environments - self.records + 1, size=self.individuals)
        at, rho = first[:, None] + np.arange(self.records), self.slope_correlation
        a, other = rng.standard_normal((2, self.individuals, 1))
        b = self.slope + self.slope_variance**0.5 * (rho * a + (1 - rho**2) ** 0.5 * other)
        periods = self.period_variance**0.5 * rng.standard_normal(len(x))
        noise = np.sqrt(variances)[at] * rng.standard_normal(at.shape)
        y = self.individual_variance**0.5 * a + b * x[at] + periods[at] + noise
        return Drawn(x, variances, first, y)


def reaction_norms(
    individuals: int = 500,
    records: int = 5,
    *,
    environments: int = 20,
    environment_variance: float = 2.0,
    slope: float = 0.0,
    individual_variance: float = 3.0,
    slope_variance: float = 0.3,
    slope_correlation: float = 0.0,
    period_variance: float = 0.0,
    residual_variance: float = 10.0,
    residual_spread: float = 3.0,
    residual_correlation: float = 0.5,
    seed: int | None = None,
) -> pd.DataFrame:
    """Columns `individual`, `period`, `environment` and `trait`.

    Each individual has `records` in consecutive periods, and each period one environment.

    Parameters
    ----------
    environments, environment_variance
        Their number, and their variance about zero.
    slope, slope_variance, slope_correlation
        The mean and variance of the individuals' slopes, and their correlation with the intercepts.
    individual_variance, period_variance
        Of the intercepts of individuals, and of periods.
    residual_variance, residual_spread, residual_correlation
        The mean and variance of the environments' residual variances, and their correlation with
        the environment.
    seed
        Fixes the random numbers.
    """
    protocol = Protocol(
        *(individuals, records, environments, environment_variance, slope, individual_variance),
        *(slope_variance, slope_correlation, period_variance, residual_variance, residual_spread),
        residual_correlation,
    )
    x, variances, first, y = protocol.draw(generator(seed))
    at = (first[:, None] + np.arange(records)).ravel()
    who = np.repeat(np.arange(individuals), records)
    columns = {"individual": who + 1, "period": at + 1, "environment": x[at], "trait": y.ravel()}
    names = ("slope", "individual_variance", "slope_variance", "period_variance")
    truth = {name: getattr(protocol, name) for name in names}
    return labelled(pd.DataFrame(columns), truth | {"residual_variances": variances})
