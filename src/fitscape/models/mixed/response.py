"""The response of a mixed model: its family, and what that family allows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, betainc, expit, ndtr, pdtr

from fitscape._arrays import Floats, Ints, Mask
from fitscape.tables.errors import DataError
from fitscape.tables.table import Table
from fitscape.tables.wording import shown

FAMILIES = ("gaussian", "binomial", "poisson", "negative_binomial")
IN_WORDS = dict(
    zip(FAMILIES, ("Gaussian", "binomial", "Poisson", "negative binomial"), strict=True)
)
LINKS = dict(zip(FAMILIES, ("identity", "logit", "log", "log"), strict=True))


def choose_family(name: str, y: Floats, has_trials: bool, has_residual: bool) -> tuple[str, str]:
    """The family, and a note that says why."""
    if has_residual:
        family, why = "gaussian", "a residual variance was asked for"
    elif has_trials or ((y == 0) | (y == 1)).all():
        family, why = "binomial", f"{name} " + ("has trials" if has_trials else "is 0 or 1")
    elif (
        y.min() == 0
        and (y == np.rint(y)).all()
        and np.mean((y - y.mean()) ** 3) > 0
        and y.mean() < 2.5 * y.std()
    ):
        family, why = (
            "negative_binomial",
            f"{name} looks like a count: whole numbers that pile up towards 0",
        )
    else:
        family, why = "gaussian", f"{name} is neither 0 or 1 nor a count with zeros"
    return family, f"The family is {IN_WORDS[family]} because {why}. Set family to change that."


def check_response(
    family: str, name: str, y: Floats, trials: Floats | None, table: Table, rows: Ints
) -> None:
    def refuse(bad: Mask, values: Floats, trouble: str) -> None:
        if bad.any():
            at = int(bad.argmax())
            raise DataError(trouble.replace("VALUE", f"{values[at]:g} in {table.row(rows[at])}", 1))

    if family != "gaussian":
        advice = "Give counts; for a rate, add offset(log(effort))."
        if family == "binomial":
            advice = "Give the successes, and their trials as cbind(successes, failures) or trials."
        refuse(
            (y < 0) | (y != np.rint(y)),
            y,
            f"The response is VALUE, but {shown(name)} must be a whole number from 0. {advice}",
        )
    if family == "binomial" and trials is not None:
        bad = (trials < np.maximum(y, 1)) | (trials != np.rint(trials))
        refuse(
            bad,
            trials,
            "The trials are VALUE, but they must be whole, at least 1, and no fewer than the "
            "successes. Correct the row, or leave it out with where.",
        )
    elif family == "binomial":
        advice = f"Say which value is a success, as in 'I({name} == 2)', or give trials."
        refuse(y > 1, y, f"The response is VALUE, but without trials it must be 0 or 1. {advice}")
    share = y if trials is None else y / trials
    if not np.ptp(share) and (
        family == "gaussian" or share[0] == 0 or (family == "binomial" and share[0] == 1)
    ):
        raise DataError(
            f"{shown(name)} is the same in all {len(y):,} rows, so there is nothing to model."
        )


@dataclass(frozen=True, eq=False)
class Distribution:
    """Of each row's response, given its linear predictor."""

    family: str
    eta: Floats
    trials: Floats | float = 1.0
    spread: Floats | float = 0.0
    """The residual variance, or the negative binomial's 1 / size."""

    @property
    def rate(self) -> Floats:
        """The inverse link: a mean or, for the binomial, a probability."""
        if self.family == "gaussian":
            return self.eta
        return np.asarray(
            expit(self.eta) if self.family == "binomial" else np.exp(np.minimum(self.eta, 300))
        )

    @property
    def slope(self) -> Floats:
        """Of the rate in eta."""
        if self.family == "gaussian":
            return np.ones_like(self.eta)
        return self.rate * (1 - self.rate) if self.family == "binomial" else self.rate

    @property
    def mean(self) -> Floats:
        return self.trials * self.rate

    @property
    def variance(self) -> Floats:
        if self.family == "gaussian":
            return self.spread + np.zeros_like(self.eta)
        return self.trials * self.slope + self.spread * self.rate**2

    @property
    def _is_poisson(self) -> bool:
        return bool(np.all(np.less(self.spread, 1e-10)))

    def draw(self, rng: np.random.Generator) -> Floats:
        if self.family == "gaussian":
            return self.eta + np.sqrt(self.spread) * rng.standard_normal(self.eta.shape)
        if self.family == "binomial":
            return rng.binomial(np.asarray(self.trials, np.int64), self.rate).astype(np.float64)
        mean = (
            self.rate if self._is_poisson else rng.gamma(1 / self.spread, self.rate * self.spread)
        )
        return rng.poisson(np.minimum(mean, 1e18)).astype(np.float64)

    def cdf(self, y: Floats) -> Floats:
        if self.family == "gaussian":
            return np.asarray(ndtr((y - self.eta) / np.sqrt(self.spread)))
        if self.family == "binomial":
            below = bdtr(y, np.asarray(self.trials, np.int64), self.rate)
        elif self._is_poisson:
            below = pdtr(y, self.rate)
        else:
            below = betainc(1 / self.spread, y + 1, 1 / (1 + self.spread * self.rate))
        return np.where(y < 0, 0.0, below)
