"""The result of fs.response_model."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.account import Account
from fitscape.display.result import Plot
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES
from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import BETA, DELTA, MEAN, SQUARES, N
from fitscape.experiments.account import account, methods
from fitscape.experiments.cautions import cautions
from fitscape.experiments.describing import data_notes
from fitscape.experiments.fit import Fit
from fitscape.experiments.projection import projection
from fitscape.models.fitted import Fitted, Words
from fitscape.tables.options import one_of, whole


@dataclass(frozen=True, repr=False, eq=False)
class ResponseModel(Fitted):
    """One model of a selection experiment. Its figures are on the model's scale."""

    _found: Fit
    _projected: pd.DataFrame | None = None
    _compared_by: ClassVar[str] = "fitscape.experiments.comparison"

    @staticmethod
    def of(fit: Fit, ahead: int = 0) -> "ResponseModel":
        experiment = fit.experiment
        projected = projection(fit, ahead, None, DEFAULT_SEED) if ahead else None
        notes = (*data_notes(experiment), *cautions(fit))
        return ResponseModel(experiment.rows, notes, experiment.origin, fit, projected)

    @property
    def bic(self) -> float:
        """With the individuals as the sample size."""
        return float(self.df * np.log(self._fit.problem.series.data[N].sum()) - 2 * self.loglik)

    @property
    def scale_bonus(self) -> float:
        """The part of `loglik` that comes only from converting summaries to this scale."""
        return self._fit.bonus

    @property
    def status(self) -> Mapping[str, str]:
        """The parameters that are on a "bound", a "kink" or a "ridge"."""
        return {self._fit.model.names[j]: word for j, word in self._fit.curvature.status.items()}

    @cached_property
    def with_drift(self) -> "ResponseModel":
        """The same model with each line's mean drifting: its own estimates, likelihood and AIC."""
        drifting = self._fit.drifting
        mechanisms = tuple(dict.fromkeys((*drifting.model.mechanisms, "random_drift")))
        laplace = drifting.model.needs_laplace
        model = replace(drifting.model, mechanisms=mechanisms, variance_drifts=laplace)
        return ResponseModel.of(replace(drifting, model=model, allows_drift=False))

    def intervals(self, kind: str = "profile") -> pd.DataFrame:
        """The lower and upper ends of 95% intervals, by "profile" or by "wald"."""
        profiled = one_of("kind", kind, ("profile", "wald")) == "profile"
        e = self._fit.profiled if profiled else self._fit.wald
        return pd.DataFrame({"lower": e.lower, "upper": e.upper}, self._fit.names, copy=True)

    def _by_place(self, columns: Mapping[str, Floats], *, measured: bool) -> pd.DataFrame:
        experiment = self._fit.experiment
        reached = np.arange(experiment.seen.shape[1]) < experiment.lengths[:, None]
        i, t = np.nonzero(self._fit.problem.series.seen if measured else reached)
        places = {"line": np.array(experiment.lines)[i], "generation": t + experiment.first}
        return pd.DataFrame(places | {name: values[i, t] for name, values in columns.items()})

    def predict(self) -> pd.DataFrame:
        """The expected mean and variances in each generation of each line, before any drift."""
        VP, VA, mu = self._fit.expected
        variances = {"additive_variance": VA, "residual_variance": VP - VA}
        return self._by_place({"mean": mu, **variances, "phenotypic_variance": VP}, measured=False)

    def residuals(self, kind: str = "response") -> "pd.Series[float]":
        """Of the means: less the prediction ("response"), or in standard errors ("pearson").

        Where errors allow for drift, the second kind is given the line's earlier means.
        """
        fit = self._fit
        raw = one_of("kind", kind, ("response", "pearson")) == "response"
        values = fit.scaled.origin + fit.scaled.unit * fit.problem.series.data[MEAN]
        values = values - fit.expected[2] if raw else fit.basis.standardised
        table = self._by_place({"residual": values}, measured=True)
        return table.set_index(["line", "generation"])["residual"].dropna()

    def project(
        self, generations: int = 10, *, kept: float | None = None, seed: int = DEFAULT_SEED
    ) -> pd.DataFrame:
        """Each line's next generations, with a 95% band for the mean that would be measured.

        Selection is as in the line's last five rounds, or keeps the fraction `kept`; 1 relaxes it.
        """
        return projection(self._fit, generations, kept, seed)

    def simulate(self, replicates: int = 1, *, seed: int = DEFAULT_SEED) -> pd.DataFrame:
        """New summaries under the same selection, numbered in the column `replicate`.

        The lines drift, unless the fit's intervals are deterministic.
        """
        fit, tables = self._fit, []
        count = whole(
            "replicates", replicates, 1, min(MOST_REPLICATES, 10**7 // fit.experiment.seen.size)
        )
        rng, unit = np.random.default_rng(whole("seed", seed, 0)), fit.scaled.unit
        for k in range(count):
            data = fit.draw(rng)
            m = fit.scaled.origin + unit * data[MEAN]
            v = np.where(data[N] > 1, unit**2 * data[SQUARES] / np.maximum(data[N] - 1, 1), np.nan)
            selected = np.where(fit.experiment.selected, v, np.nan)
            columns = {"mean": m, "variance": v, "n": data[N].astype(np.intp)}
            columns["selected_mean"] = m + data[BETA] / unit * selected
            columns["selected_variance"] = (1 + data[DELTA]) * selected
            columns["n_selected"] = np.where(selected > 0, fit.experiment.breeders, np.nan)
            tables.append(self._by_place(columns, measured=True).assign(replicate=k + 1))
        table = pd.concat(tables, ignore_index=True)
        table.attrs["simulated"] = True
        return table

    @property
    def _fit(self) -> Fit:
        return self._found

    @property
    def _names(self) -> Sequence[str]:
        return self._fit.names

    @property
    def _beta(self) -> Floats:
        return self._fit.values[self._fit.free]

    @property
    def _covariance(self) -> Floats:
        return self._fit.covariance

    def _refitted(self, rng: np.random.Generator) -> "ResponseModel":
        return replace(self, _found=self._fit.refit(self._fit.draw(rng)), _projected=None)

    def _main_figures(self) -> "pd.Series[float]":
        """Ne and n_loci can be infinite, and those replicates must not be lost."""
        fit = self._fit
        turned = {fit.model.names[j]: fit.p[j] for j in (r.DRIFT, r.LOCI) if j in fit.free}
        values = self.coefficients.to_dict() | turned
        return pd.Series({f"1 / {k}" if k in turned else k: v for k, v in values.items()})

    @property
    def _words(self) -> Words:
        fit = self._fit
        method = "maximum likelihood" + ", allowing for drift" * fit.model.is_random
        return Words(fit.experiment.trait, str(fit.model), method, methods(fit))

    def _blocks(self) -> Iterator[Block]:
        fit = self._fit
        yield Block("coefficient", fit.names, None, fit.estimates)
        yield from drift_blocks(fit, None)
        yield from projection_blocks(self._projected)

    def _account(self) -> Account:
        return account(self._fit, self._projected)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.experiments.figures import plots

        return plots({"": self._fit}, self._projected)


def drift_blocks(fit: Fit, group: str | None) -> Iterator[Block]:
    if fit.basis is not fit:
        values = Estimates.bare(fit.basis.determined[: fit.df])
        yield Block("coefficient_with_drift", fit.names, group, values)


def projection_blocks(projected: pd.DataFrame | None) -> Iterator[Block]:
    for line, own in () if projected is None else projected.groupby("line", sort=False):
        mean, lower, upper = own[["mean", "lower", "upper"]].to_numpy().T
        e = replace(Estimates.bare(mean), lower=lower, upper=upper)
        yield Block("projection", [str(t) for t in own["generation"]], str(line), e)
