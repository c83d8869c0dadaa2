"""The parts of the variance along the environmental gradient, and repeatability."""

from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.estimates import Estimates, bounded
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.random.variances import Variances
from fitscape.variation.norms.records import Records

PARTS = ("individual", "other", "residual")


@dataclass(frozen=True, eq=False)
class Gradient:
    """In each environment, in order of its value."""

    x: Floats
    weights: Floats
    """(parts, environments, entries): each part is a weighted sum of the model's variances."""

    @staticmethod
    def of(parameters: Parameters, records: Records, within: bool) -> "Gradient":
        """With centring, for an individual whose own environments are average."""
        order = np.argsort(records.values, stable=True)
        x, entries = records.values[order], parameters.variances.entries
        along, weights = x - within * records.x.mean(), np.zeros((3, len(x), len(entries)))
        groups, first = parameters.model.residual_groups, len(parameters.fit.point.theta)
        for k, entry in enumerate(entries[:first]):
            own = along ** (entry.i + entry.j) * (1 + (entry.i != entry.j))
            weights[int(bool(entry.term)), :, k] = own
        rows = np.unique(records.environment, return_index=True)[1][order]
        weights[2, np.arange(len(x)), first + (groups.codes[rows] if groups else 0)] = 1
        return Gradient(x, weights)

    def repeatability(self, variances: Variances) -> Estimates:
        """By the delta method, with intervals on the logit scale."""
        whole = self.weights.sum(axis=0)
        own, total = self.weights[0] @ variances.values, whole @ variances.values
        # On the engine's scale, where an origin far from the data costs no digits.
        J = (self.weights[0] - (own / total)[:, None] * whole) / total[:, None] @ variances.jacobian
        variance = np.einsum("ek,kl,el->e", J, variances.random.uncertainty.variances, J)
        return bounded(own / total, np.maximum(variance, 0), 0, 1)
