"""The parts of the variance along the environmental gradient, and repeatability."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Floats
from fitscape.models.mixed.model import Model
from fitscape.models.random.variances import Entry
from fitscape.variation.norms.records import Records

_PARTS = ("individual", "additive", "permanent", "other", "residual")


@dataclass(frozen=True, eq=False)
class Gradient:
    """In each environment, in order of its value."""

    x: Floats
    weights: dict[str, Floats]
    """(environments, entries): each part is a weighted sum of the model's variances."""

    @staticmethod
    def of(model: Model, entries: list[Entry], records: Records, within: bool) -> "Gradient":
        """With centring, for an individual whose own environments are average."""
        order = np.argsort(records.values, stable=True)
        x, groups = records.values[order], model.residual_groups
        parts = ["additive" if g.related else "other" for g in model.groupings]
        parts[0] = "permanent" if "additive" in parts else "individual"
        along, names = (
            x - within * records.x.mean(),
            sorted({*parts, "other", "residual"}, key=_PARTS.index),
        )
        weights = {name: np.zeros((len(x), len(entries))) for name in names}
        random = [entry for entry in entries if entry.term is not None]
        for k, e in enumerate(random):
            weights[parts[e.term or 0]][:, k] = along ** (e.i + e.j) * (1 + (e.i != e.j))
        rows = np.unique(records.environment, return_index=True)[1][order]
        residual = len(random) + (groups.codes[rows] if groups else 0)
        weights["residual"][np.arange(len(x)), residual] = 1
        return Gradient(x, weights)

    def _sum(self, names: Iterable[str]) -> Floats:
        return np.asarray(np.sum([self.weights[k] for k in names if k in self.weights], axis=0))

    @property
    def shares(self) -> dict[str, tuple[Floats, Floats]]:
        """The weights of a part and of the whole."""
        found = {"repeatability": (self._sum(_PARTS[:3]), self._sum(_PARTS))}
        if "additive" in self.weights:
            found["heritability"] = self.weights["additive"], self._sum(_PARTS)
        return found
