"""The result of fs.mixed."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot
from fitscape.display.tidy import Block
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, MOST_VALUES
from fitscape.models.fitted import Fitted, Words, chosen_terms
from fitscape.models.mixed.account import account, how_fitted, methods
from fitscape.models.mixed.cautions import cautions
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.prediction import Rows, predict
from fitscape.models.mixed.response import IN_WORDS
from fitscape.tables.errors import OptionError
from fitscape.tables.options import Names, one_of, whole


@dataclass(frozen=True, repr=False, eq=False)
class Mixed(Fitted):
    """A fitted mixed model."""

    _parameters: Parameters

    @staticmethod
    def of(fit: Fit) -> "Mixed":
        parameters, model = Parameters(fit), fit.model
        return Mixed(len(fit.y), (*model.notes, *cautions(parameters)), model.origin, parameters)

    @property
    def _fit(self) -> Fit:
        return self._parameters.fit

    @property
    def formula(self) -> str:
        return self._fit.model.formula

    @property
    def family(self) -> str:
        return self._fit.model.family

    @property
    def method(self) -> str:
        return "reml" if self._fit.restricted else "ml"

    @property
    def quadrature(self) -> int:
        """The number of nodes; 1 is Laplace's approximation, and 0 expectation propagation."""
        return self._fit.optimum.nodes

    @property
    def variances(self) -> "pd.Series[float]":
        """Named like "female", "female:temp" (a slope) and "residual"."""
        return self._parameters.variances.series()

    @property
    def random(self) -> dict[str, pd.DataFrame]:
        """For each grouping, the covariance matrix of its effects."""
        return self._parameters.variances.matrices()

    @property
    def modes(self) -> pd.DataFrame:
        """Each level's predicted effects (BLUPs), which are shrunk towards zero.

        `std_error` is their error of prediction. `conditional_sd` takes the coefficients as
        known, as lme4 does.
        """
        return self._fit.random.table()

    def predict(
        self,
        new: object = None,
        *,
        random: bool | Names = True,
        scale: str = "response",
        interval: str = "confidence",
        seed: int = DEFAULT_SEED,
    ) -> pd.DataFrame:
        """For each row: estimate, std_error, and a 95% interval from lower to upper.

        Parameters
        ----------
        new
            A table or a path; by default the rows that were fitted. A level that the fit never
            saw has effects of zero, and their variance widens the interval.
        random
            Which groupings' effects to include. With False, predictions are for a level whose
            effects are zero, and `new` needs no grouping columns.
        scale
            "response" (for the binomial, a probability) or "link".
        interval
            "confidence", for the expected value; or "prediction", for one more record.
        seed
            For prediction intervals of counts, which are simulated.
        """
        link = one_of("scale", scale, ("response", "link")) == "link"
        record = one_of("interval", interval, ("confidence", "prediction")) == "prediction"
        if link and record and self.family != "gaussian":
            raise OptionError("A prediction interval is for a record, which has no link scale.")
        names = [grouping.name for grouping in self._fit.model.groupings]
        rows = Rows.of(self._fit, new, chosen_terms(random, names))
        df = self._parameters.df.min(initial=np.inf)
        return predict(
            self._fit, rows, df, link=link, of_a_record=record, seed=whole("seed", seed, 0)
        )

    def residuals(self, kind: str = "response", *, seed: int = DEFAULT_SEED) -> "pd.Series[float]":
        """Given the predicted effects: "response", "pearson", or "quantile".

        Quantile residuals are normal if the model holds, whatever the family. For counts they
        are randomised, by `seed`.
        """
        one_of("kind", kind, ("response", "pearson", "quantile"))
        y, expected = self._fit.y, self._fit.distribution()
        values = y - expected.mean
        if kind == "quantile" and self.family != "gaussian":
            chance = np.random.default_rng(whole("seed", seed, 0)).random(len(y))
            below = chance * expected.cdf(y) + (1 - chance) * expected.cdf(y - 1)
            values = ndtri(np.clip(below, 1e-15, 1 - 1e-15))
        elif kind != "response":
            values = values / np.sqrt(np.maximum(expected.variance, 1e-300))
        return pd.Series(values, self._fit.model.index, name="residual")

    def simulate(
        self, replicates: int = 1, *, new_effects: bool = True, seed: int = DEFAULT_SEED
    ) -> pd.DataFrame:
        """New responses for the fitted rows, a column for each replicate.

        Random effects are drawn afresh, unless `new_effects` is False.
        """
        count = whole("replicates", replicates, 1, min(MOST_REPLICATES, MOST_VALUES // self.n))
        rng = np.random.default_rng(whole("seed", seed, 0))
        draws = np.array([self._fit.draw(rng, new_effects=new_effects) for _ in range(count)])
        table = pd.DataFrame(draws.T, self._fit.model.index)
        return table.rename(columns=lambda k: f"simulated_{k + 1}")

    @property
    def _names(self) -> Sequence[str]:
        return self._fit.model.fixed.names

    @property
    def _beta(self) -> Floats:
        return self._parameters.beta[0]

    @property
    def _covariance(self) -> Floats:
        return self._parameters.beta[1]

    def _refitted(self, rng: np.random.Generator) -> "Mixed":
        return Mixed(self.n, (), self._origin, Parameters(self._fit.refit(self._fit.draw(rng))))

    def _main_figures(self) -> "pd.Series[float]":
        return pd.concat([self.coefficients, self.variances.add_prefix("variance of ")])

    @property
    def _words(self) -> Words:
        fit, residual = self._fit, self._fit.model.extras.residual
        details = IN_WORDS[self.family] + f"; residual {residual}" * bool(residual)
        return Words(
            fit.model.response, f"{self.formula} ({details})", how_fitted(fit), methods(fit)
        )

    def _blocks(self) -> Iterable[Block]:
        return self._parameters.blocks().values()

    def _account(self) -> Account:
        return account(self._parameters)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.models.mixed.figures import plots

        return plots(self._parameters, lambda: np.asarray(self.residuals("quantile"), np.float64))
