"""Draws by name and in the user's units, and their summaries."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.display.tidy import Block
from fitscape.engine.estimates import Estimates
from fitscape.engine.sampling.chains import Chains
from fitscape.engine.sampling.summaries import Summary
from fitscape.models.bayes.priors import Priors
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters

Key = tuple[str, str]
"""A quantity and a term, as in the tidy table."""
_QUANTITIES = ("coefficient", "variance", "covariance", "correlation", "log_residual")


def estimates(summaries: list[Summary]) -> Estimates:
    """Posterior means, SDs and highest-density intervals, with no p-value."""
    figures = np.array([(s.mean, s.sd, s.lower, s.upper, np.nan) for s in summaries])
    return Estimates(*figures.reshape(-1, 5).T)


def label(key: Key) -> str:
    return key[1] if key[0] == "coefficient" else f"{key[0].replace('_', ' ')} of {key[1]}"


@dataclass(frozen=True, eq=False)
class Posterior:
    parameters: Parameters
    """Of the REML fit, which names everything."""
    priors: Priors
    chains: Chains
    seed: int

    @property
    def fit(self) -> Fit:
        return self.parameters.fit

    @cached_property
    def entries(self) -> Floats:
        """(chains, draws, k), in the order of `Variances.entries`."""
        return self.chains.parameters @ self.parameters.variances.jacobian.T

    @property
    def own(self) -> Floats:
        return self.chains.parameters[..., len(self.fit.point.theta) :]

    @cached_property
    def draws(self) -> dict[Key, Floats]:
        """NaN for an aliased column."""
        fit, variances = self.fit, self.parameters.variances
        beta = (fit.shift + fit.unit * self.chains.beta) @ fit.scaled.fixed.weights.T
        beta[..., np.isnan(self.parameters.beta[0])] = np.nan
        found = {
            ("coefficient", name): beta[..., j] for j, name in enumerate(fit.model.fixed.names)
        }
        entries = list(zip(variances.entries, np.moveaxis(self.entries, 2, 0), strict=True))
        diagonal = {(e.term, e.i): values for e, values in entries if e.i == e.j}
        for e, values in entries:
            if e.i != e.j:
                found["covariance", e.name] = values
                product = diagonal[e.term, e.i] * diagonal[e.term, e.j]
                found["correlation", e.name] = values / np.sqrt(product)
            elif e.term is not None or variances.own.are_variances:
                found["variance", e.name] = values
        if trend := self.parameters.blocks().get("log_residual"):
            values = trend.estimates.value + (self.own - fit.point.own) @ fit.scaled.residual.T
            found |= {(trend.quantity, name): values[..., j] for j, name in enumerate(trend.terms)}
        return dict(sorted(found.items(), key=lambda item: _QUANTITIES.index(item[0][0])))

    @cached_property
    def summaries(self) -> dict[Key, Summary]:
        return {key: Summary.of(draws) for key, draws in self.draws.items()}

    @cached_property
    def worst(self) -> Key:
        """The parameter that mixed least well."""
        return max(self.summaries, key=lambda key: self.summaries[key].shortfall)

    @property
    def shortfall(self) -> float:
        return self.summaries[self.worst].shortfall

    def blocks(self) -> dict[str, Block]:
        found = {}
        for quantity in dict.fromkeys(quantity for quantity, _ in self.summaries):
            own = {term: s for (q, term), s in self.summaries.items() if q == quantity}
            found[quantity] = Block(quantity, list(own), None, estimates(list(own.values())))
        return found

    @cached_property
    def dic(self) -> tuple[float, float, float]:
        """DIC, its effective number of parameters, and its Monte Carlo error."""
        fit = self.fit
        dic, effective, error = self.chains.dic(fit.point.problem.observations.first_eta())
        return dic + 2 * len(fit.y) * float(np.log(fit.unit)), effective, error

    def matrices(self) -> dict[str, Floats]:
        """(chains, draws, d, d) for each grouping, with its effects in the order of `random`."""
        variances, groupings = self.parameters.variances, self.fit.model.groupings
        places = {name: list(matrix.index) for name, matrix in variances.matrices().items()}
        shape = self.entries.shape[:2]
        found = {name: np.zeros((*shape, len(own), len(own))) for name, own in places.items()}
        for k, entry in enumerate(variances.entries):
            if entry.term is not None:
                g = groupings[entry.term]
                i, j = (places[g.name].index(g.effects.names[e]) for e in (entry.i, entry.j))
                found[g.name][..., i, j] = found[g.name][..., j, i] = self.entries[..., k]
        return found

    def effects(self) -> pd.DataFrame:
        rows = [
            (g.name, level, name)
            for g in self.fit.model.groupings
            for name in g.effects.names
            for level in g.labels.levels
        ]
        mean, squares = self.chains.effect_sums.sum(axis=0) / self.chains.deviance.size
        table = pd.DataFrame(rows, columns=["grouping", "level", "term"])
        return table.assign(estimate=mean, std_error=np.sqrt(np.maximum(squares - mean**2, 0)))
