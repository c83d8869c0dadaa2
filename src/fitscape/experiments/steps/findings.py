"""The fits of the paper's three steps, and their rankings."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fitscape.engine.response import recursion as r
from fitscape.engine.response.model import SCALES, Model
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.fit import Fit
from fitscape.experiments.fitting import unsuitable
from fitscape.experiments.realised import realised
from fitscape.models.describing import akaike_weights
from fitscape.tables.errors import DataError

SIMPLE = ("constant", "exponential", "linear", "lag1")
LAGGED = ("constant", "linear", "lag1", "lag2", "lag3")
# A model whose mechanisms lack drift, and which is in HELD, has Ne fixed.
MECHANISMS = {
    "constant": (),
    "bulmer": ("bulmer",),
    "drift": ("drift",),
    "drift_bulmer": ("drift", "bulmer"),
    "loci": ("loci",),
    "mutation": ("mutation",),
    "epistasis": ("drift", "epistasis"),
    "natural_selection": ("natural_selection",),
}
_KINDS = {"genetic": ("genetic_canalization",), "environmental": ("environmental_canalization",)}
CANALIZATION = {
    f"canalization_{kind}{'_free' * free}": (*mechanisms, *["free_optimum"] * free)
    for free in (0, 1)
    for kind, mechanisms in (_KINDS | {"both": sum(_KINDS.values(), ())}).items()
}
TITLES = {
    "constant": "Constant variances",
    "bulmer": "Bulmer effect",
    "drift_bulmer": "Drift and Bulmer effect",
    "loci": "Finite loci",
} | {
    f"canalization_{kind}{'_free' * free}": f"{words} canalization{', free optimum' * free}"
    for free in (0, 1)
    for kind, words in (
        ("genetic", "Genetic"),
        ("environmental", "Environmental"),
        ("both", "Both kinds of"),
    )
}
"""For figures, where the name is not plain words."""
HELD = ("loci", "mutation", *CANALIZATION)
ORDINARY = ("constant", "bulmer", "drift", "drift_bulmer")
"""What the infinitesimal model gives, with no further architecture."""
ALL = "all"
CLEAR = 8.0
"""The lead in AIC that the best of ten further models seldom gets by chance."""
_MOST_SINGLE_LINES = 8


@dataclass(frozen=True, eq=False)
class Findings:
    experiment: Experiment
    allows_drift: bool
    asked_scale: Model | None
    bulmer: bool
    Ne: float | None

    def _fit(self, model: Model, borrowed: tuple[int, ...] = ()) -> Fit:
        return Fit.of(self.experiment, model, self.allows_drift, borrowed)

    def _scaled(self, scale: str) -> dict[str, Any]:
        power = self.asked_scale.power if self.asked_scale and scale == "power" else None
        return {"scale": scale, "power": power}

    @cached_property
    def left_out(self) -> dict[str, str]:
        reasons = {scale: unsuitable(self.experiment, Model(scale=scale)) for scale in SCALES[:4]}
        return {scale: reason for scale, reason in reasons.items() if reason}

    @cached_property
    def by_scale(self) -> dict[tuple[str, str], Fit]:
        asked = [self.asked_scale.scale] if self.asked_scale else []
        scales = dict.fromkeys([*(s for s in SCALES[:4] if s not in self.left_out), *asked])
        return {
            (scale, trend): self._fit(Model(trend=trend, **self._scaled(scale)))
            for scale in scales
            for trend in SIMPLE
        }

    @cached_property
    def shifts(self) -> bool:
        """Whether even a flexible trend leaves the means more scattered than drift explains."""
        flexible = [fit for (_, trend), fit in self.by_scale.items() if trend == "lag1"]
        return self.allows_drift and all(fit.needs_shifts for fit in flexible)

    def score(self, fit: Fit) -> float:
        """The AIC that decides."""
        ranked = fit if not self.allows_drift else fit.shifting if self.shifts else fit.drifting
        return ranked.aic + 2 * ranked.bonus

    def _table(self, fits: Mapping[Any, Fit]) -> pd.DataFrame:
        rows = [(fit.df, fit.loglik, fit.aic, self.score(fit)) for fit in fits.values()]
        table = pd.DataFrame(rows, pd.Index(list(fits)), ["df", "loglik", "aic", "score"])
        return table.assign(
            paper_delta_aic=table["aic"] - table["aic"].min(),
            delta_aic=table["score"] - table["score"].min(),
        ).drop(columns="score")

    @cached_property
    def scales(self) -> pd.DataFrame:
        bonus = [fit.bonus for fit in self.by_scale.values()]
        return self._table(self.by_scale).assign(bonus=bonus).rename_axis(["scale", "trend"])

    @cached_property
    def leads(self) -> "pd.Series[float]":
        """Each scale's best AIC, above the best of all."""
        return self.scales["delta_aic"].groupby("scale", sort=False).min()

    def _chosen(self, among: tuple[str, ...]) -> str:
        if self.asked_scale:
            return self.asked_scale.scale
        # The trait stays as it was measured unless another scale is plainly better.
        leads = self.leads[self.leads.index.isin(among)]
        return str((leads - 4 * (leads.index == "original")).idxmin())

    @property
    def scale(self) -> str:
        return self._chosen(SCALES)

    @property
    def mechanism_scale(self) -> str:
        """The theory of the mechanisms is about variances, not their ratios."""
        return self._chosen(("original", "log"))

    def _subsets(self) -> Iterator[tuple[str, Experiment]]:
        experiment = self.experiment
        way = experiment.ways
        few = np.count_nonzero(way) <= _MOST_SINGLE_LINES
        subsets = {
            f"line {line}": np.arange(len(way)) == i
            for i, line in enumerate(experiment.lines)
            if way[i] and few
        }
        ways = {"up lines": way > 0, "down lines": way < 0}
        subsets |= {name: chosen for name, chosen in ways.items() if chosen.sum() > 1}
        for name, chosen in subsets.items():
            try:
                if not chosen.all():
                    yield name, experiment.only(chosen)
            except DataError:
                continue  # it was not measured from the first generation
        yield ALL, experiment

    @cached_property
    def by_trend(self) -> dict[tuple[str, str], Fit]:
        fits = {}
        for name, experiment in self._subsets():
            # Each lag needs a generation that tells it from the last, and one to spare.
            for trend in LAGGED[: max(int(experiment.lengths.max()) - 2, 1)]:
                model = Model(trend=trend, **self._scaled(self.scale))
                known = self.by_scale.get((self.scale, trend)) if name == ALL else None
                fits[name, trend] = known or Fit.of(experiment, model, self.allows_drift)
        return fits

    @cached_property
    def trends(self) -> pd.DataFrame:
        names, fits = dict.fromkeys(name for name, _ in self.by_trend), self.by_trend.items()
        tables = {
            own: self._table({trend: fit for (name, trend), fit in fits if name == own})
            for own in names
        }
        return pd.concat(tables, names=["lines", "trend"])

    def _mechanistic(self, mechanisms: tuple[str, ...], scale: str, Ne: float | None) -> Model:
        mechanisms = tuple(dict.fromkeys((*mechanisms, *["bulmer"] * self.bulmer)))
        fixed = {} if Ne is None else {"Ne": Ne}
        return Model(mechanisms, fixed=fixed, **self._scaled(scale))

    @cached_property
    def by_mechanism(self) -> dict[str, Fit]:
        fits: dict[str, Fit] = {}
        for name, mechanisms in (MECHANISMS | CANALIZATION).items():
            if self.bulmer and "bulmer" in mechanisms:
                continue
            borrows = name in HELD and self.Ne is None
            Ne = self.Ne if name in HELD or "drift" in mechanisms else None
            Ne = float(fits["drift"].values[r.DRIFT]) if borrows else Ne
            model = self._mechanistic(mechanisms, self.mechanism_scale, Ne)
            fits[name] = self._fit(model, (r.DRIFT,) * borrows)
        return fits

    @cached_property
    def mechanisms(self) -> pd.DataFrame:
        table = self._table(self.by_mechanism).rename_axis("model")
        return table.assign(weight=akaike_weights(table["delta_aic"]))

    @property
    def best(self) -> str:
        return str(self.mechanisms["delta_aic"].idxmin())

    @property
    def lead(self) -> float:
        """Of the best model over the best ordinary one."""
        delta = self.mechanisms["delta_aic"]
        return float(delta[delta.index.isin(ORDINARY)].min())

    @property
    def projected(self) -> Fit:
        """A mechanism that may have won by chance can run away beyond the data."""
        if self.best in ORDINARY or self.lead >= CLEAR:
            return self.by_mechanism[self.best]
        return self.by_mechanism["drift" if self.bulmer else "drift_bulmer"]

    @cached_property
    def baseline(self) -> Fit:
        """Drift and the Bulmer effect, which act in every experiment, and what clearly does too."""
        further = self.by_mechanism[self.best].model.mechanisms * (self.lead >= CLEAR)
        return self._fit(self._mechanistic(("drift", "bulmer", *further), "original", self.Ne))

    @cached_property
    def realised(self) -> pd.DataFrame:
        fit = self.by_scale["original", "lag1"]
        Vme = fit.shifting.values[r.VME] if self.shifts else 0.0
        return realised(self.experiment, Vme, self.allows_drift)

    @property
    def fits(self) -> dict[str, Fit]:
        fits = {f"{scale}_{trend}": fit for (scale, trend), fit in self.by_scale.items()}
        for (name, trend), fit in self.by_trend.items():
            fits[f"{self.scale}_{trend}" + f" of {name}" * (name != ALL)] = fit
        return fits | self.by_mechanism | {"baseline": self.baseline}
