"""What the result of every likelihood fit has."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.result import Result
from fitscape.engine.replicates import DEFAULT_SEED, Runner
from fitscape.tables.options import Names, as_names, one_of

if TYPE_CHECKING:
    from fitscape.models.bootstrap import Bootstrap


class Likelihood(Protocol):
    @property
    def loglik(self) -> float: ...
    @property
    def df(self) -> float: ...


class Refittable(Likelihood, Protocol):
    def draw(self, rng: np.random.Generator) -> Floats: ...
    def refit(self, y: Floats) -> "Refittable": ...


class Words(NamedTuple):
    """How other results speak of a fit."""

    response: str
    model: str
    method: str
    methods: str
    """The whole paragraph."""


@dataclass(frozen=True, repr=False, eq=False)
class Fitted(Result):
    """It has converged: a fit that does not raises ConvergenceError."""

    @property
    @abstractmethod
    def _fit(self) -> Likelihood: ...
    @property
    @abstractmethod
    def _names(self) -> Sequence[str]: ...
    @property
    @abstractmethod
    def _beta(self) -> Floats: ...
    @property
    @abstractmethod
    def _covariance(self) -> Floats: ...
    @abstractmethod
    def _refitted(self, rng: np.random.Generator) -> Self: ...
    @abstractmethod
    def _main_figures(self) -> "pd.Series[float]": ...
    @property
    @abstractmethod
    def _words(self) -> Words: ...

    @property
    def loglik(self) -> float:
        """With all its constants; the restricted one under REML."""
        return self._fit.loglik

    @property
    def df(self) -> float:
        """The number of parameters, counting every variance, zero or not.

        A surface counts its splines and random effects by their effective degrees of freedom.
        """
        return self._fit.df

    @property
    def aic(self) -> float:
        return 2 * (self.df - self.loglik)

    @property
    def coefficients(self) -> "pd.Series[float]":
        return pd.Series(self._beta, list(self._names), name="coefficient", copy=True)

    @property
    def std_errors(self) -> "pd.Series[float]":
        return pd.Series(np.sqrt(self._covariance.diagonal()), list(self._names), name="std_error")

    @property
    def covariance(self) -> pd.DataFrame:
        """The sampling covariance of the coefficients."""
        return pd.DataFrame(self._covariance, list(self._names), list(self._names), copy=True)

    def bootstrap(
        self,
        statistic: Callable[[Any], object] | None = None,
        replicates: int = 1000,
        *,
        seed: int = DEFAULT_SEED,
        n_jobs: int | None = None,
    ) -> "Bootstrap":
        """A parametric bootstrap: simulate from the fit, refit, and compute `statistic` each time.

        `statistic` takes a fit and returns a number, a Series or a dictionary of numbers. By
        default it gives the main estimates.
        """
        from fitscape.models.bootstrap import bootstrap

        statistic, runner = statistic or type(self)._main_figures, Runner(seed, n_jobs)
        return bootstrap(self, self._refitted, statistic, replicates, runner, self._words.methods)


def chosen_terms(random: bool | Names, names: list[str]) -> list[int]:
    """The places of the random terms that a prediction is to include."""
    chosen = names * random if isinstance(random, bool) else as_names("random", random)
    for name in chosen:
        one_of("random", name, list(dict.fromkeys(names)))
    return [t for t, name in enumerate(names) if name in chosen]
