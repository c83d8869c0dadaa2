"""Simulated selection experiments, by the two procedures of Le Rouzic et al. (2011)."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.engine.response import recursion as r
from fitscape.engine.response.forward import from_founders, run, sampled
from fitscape.engine.response.model import Model
from fitscape.engine.response.series import truncation_keeping
from fitscape.simulate.drawing import generator, labelled, numbers
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, positive, whole

_FOUNDERS = ("mu1", "VA1", "VE1", "A1", "E1")
_FOR_INDIVIDUALS = {r.MU1, r.A1, r.E1, r.DRIFT, r.VM, r.KG, r.KC, r.THETA, r.EPSILON, r.VME, r.VGE}


@dataclass(frozen=True)
class Protocol:
    """The keywords of `response`."""

    lines: int
    generations: int
    individuals: int
    selected: float
    directions: str
    controls: int
    mean: float
    additive_variance: float
    residual_variance: float
    parameters: Mapping[str, float] | None
    method: str
    bulmer: bool
    drift: bool
    shared_environment: bool

    def __post_init__(self) -> None:
        count = whole("lines", self.lines, 1, 1000) + whole("controls", self.controls, 0, 1000)
        count *= whole("generations", self.generations, 2, 2000)
        whole("individuals", self.individuals, 4, MOST_VALUES // 10 // count)
        one_of("directions", self.directions, ("both", "up", "down"))
        one_of("method", self.method, ("individuals", "summaries"))
        if positive("selected", self.selected) >= 1 or not 2 <= self.breeders < self.individuals:
            raise OptionError(
                "selected is the fraction that breeds. It must leave at least 2 breeders, and "
                f"not all, but {self.selected!r} of {self.individuals:,} does not."
            )
        positive("residual_variance", self.residual_variance)
        if numbers("additive_variance", self.additive_variance).min() < 0:
            raise OptionError("additive_variance cannot be below 0.")
        if not isinstance(self.parameters, Mapping | None) or set(self.parameters or ()) & {
            *_FOUNDERS
        }:
            raise OptionError(
                "parameters takes a dictionary such as {'Ne': 20}. The founders have their own "
                "keywords: mean, additive_variance and residual_variance."
            )
        others = [self.model.names[j] for j in self.model.held if j not in _FOR_INDIVIDUALS]
        if self.method == "individuals" and (others or not (self.bulmer and self.drift)):
            what = f"the parameter {others[0]}" if others else "turning off bulmer or drift"
            raise OptionError(
                f"Individuals cannot be simulated with {what}. Use method='summaries'."
            )

    @property
    def breeders(self) -> int:
        return round(self.selected * self.individuals)

    @cached_property
    def model(self) -> Model:
        founders = {"mu1": self.mean, "VA1": self.additive_variance, "VE1": self.residual_variance}
        fixed, shared = founders | dict(self.parameters or {}), self.shared_environment
        return Model(("bulmer",) * bool(self.bulmer), fixed=fixed, shared_environment=shared)

    @cached_property
    def ways(self) -> Floats:
        pattern = {"both": [1.0, -1.0], "up": [1.0], "down": [-1.0]}[self.directions]
        return np.append(np.resize(pattern, self.lines), np.zeros(self.controls))

    @property
    def names(self) -> list[str]:
        words = [("control", "up", "down")[int(way)] for way in self.ways]
        return [f"{word}{words[: k + 1].count(word)}" for k, word in enumerate(words)]

    def draw(self, rng: np.random.Generator) -> pd.DataFrame:
        p = self.model.given(0, 1)
        with np.errstate(all="ignore"):
            columns = (self._summaries if self.method == "summaries" else self._individuals)(p, rng)
        first = next(iter(columns.values()))
        if not np.isfinite(first).all():
            raise OptionError("With these parameters the trait overflows. Make them smaller.")
        i, t = np.indices(first.shape)[:2].reshape(2, -1)
        places = {"line": np.array(self.names)[i], "generation": t + 1}
        table = pd.DataFrame(places | {name: x.ravel() for name, x in columns.items()})
        return labelled(table, dict(self.model.fixed) | {"breeders": self.breeders})

    def _summaries(self, p: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        ways, T, n = self.ways, self.generations, self.individuals
        i, delta = truncation_keeping(self.breeders / n)

        def selection(_: int, VP: Floats) -> tuple[Floats, Floats, float]:
            return ways * i / np.sqrt(VP), np.abs(ways) * delta, bool(self.drift) / self.breeders

        form = self.model.form.copy()
        form[r.FINITE] = bool(self.drift)
        path = run(p, form, from_founders(p, len(ways)), T, selection, rng)
        sizes = np.full(path.shape[1:], n)
        m, squares = sampled(p, path, sizes, rng)
        v, bred = squares / (n - 1), np.where(np.outer(ways, np.arange(T) < T - 1), 1, np.nan)
        # So that a refit sees the gradient that was applied.
        chosen = m + bred * ways[:, None] * i / np.sqrt(path[2]) * v
        columns = {"mean": m, "variance": v, "n": sizes, "selected_mean": chosen}
        return columns | {
            "selected_variance": bred * v * (1 + delta),
            "n_selected": bred * self.breeders,
        }

    def _individuals(self, p: Floats, rng: np.random.Generator) -> dict[str, Floats]:
        ways, T, N = self.ways[:, None], self.generations, self.breeders
        shape = L, n = len(ways), self.individuals
        phenotypes, selected = np.empty((L, T, n)), np.zeros((L, T, n), np.intp)
        g, genic, line = rng.normal(0, np.sqrt(p[r.A1]), shape), p[r.A1], np.arange(L)[:, None]
        for t in range(T):
            # The limit of the multilinear map for many loci has the slope 1 + epsilon (z - mu1).
            z = p[r.MU1] + (np.expm1(p[r.EPSILON] * g) / p[r.EPSILON] if p[r.EPSILON] else g)
            away = np.abs(z.mean(axis=1, keepdims=True) - p[r.THETA]) - abs(p[r.MU1] - p[r.THETA])
            z = z + np.sqrt(p[r.E1] * np.exp(p[r.KC] * away * bool(t))) * rng.normal(size=shape)
            shifts = rng.normal(0, np.sqrt(p[r.VME]), (L, 1)) + rng.normal(0, np.sqrt(p[r.VGE]))
            phenotypes[:, t] = z + shifts
            # Individuals are in random order, so a control's first ones are a random sample.
            kept = np.argsort(-ways * z, axis=1, stable=True)[:, :N]
            selected[line, t, kept] = (ways != 0) & (t < T - 1)
            dam = rng.integers(N, size=shape)
            sire = (dam + rng.integers(1, N, size=shape)) % N
            genic = genic * (1 - p[r.DRIFT] / 2) + p[r.VM]
            segregation = np.sqrt(genic * np.exp(p[r.KG] * away) / 2) * rng.normal(size=shape)
            g = (g[line, kept[line, dam]] + g[line, kept[line, sire]]) / 2 + segregation
        return {"phenotype": phenotypes, "selected": selected}  # type: ignore[dict-item]


def response(
    lines: int = 4,
    generations: int = 15,
    individuals: int = 100,
    *,
    selected: float = 0.2,
    directions: str = "both",
    controls: int = 0,
    mean: float = 20.0,
    additive_variance: float = 0.3,
    residual_variance: float = 0.7,
    parameters: Mapping[str, float] | None = None,
    method: str = "individuals",
    bulmer: bool = True,
    drift: bool = True,
    shared_environment: bool = False,
    seed: int | None = None,
) -> pd.DataFrame:
    """Lines under truncation selection, as `fs.response` and `fs.response_model` take them.

    Parameters
    ----------
    lines, controls, directions
        The numbers of selected and unselected lines. "both" selects them up and down in turn;
        the others are "up" and "down".
    generations, individuals, selected
        The founders count as a generation. Of the individuals measured in each, the most extreme
        fraction `selected` breeds.
    mean, additive_variance, residual_variance
        Of the founders.
    parameters
        Further parameters of `response_model`, such as {"Ne": 20, "epsilon": -0.1}. Individuals
        can have Ne, VM, epsilon, kg, kc, theta and Vme. Without Ne, the variance within families
        stays constant, as in the paper.
    method
        "individuals" mates breeders at random, and gives records. "summaries" runs the model's
        recursion, and gives means and variances with their sampling errors.
    bulmer, drift
        Whether summaries have the Bulmer effect, and drift of the means. The paper's have no drift.
    shared_environment
        Whether the lines share the shifts that Vme gives.
    """
    design = lines, generations, individuals, selected, directions, controls
    founders = mean, additive_variance, residual_variance
    protocol = Protocol(*design, *founders, parameters, method, bulmer, drift, shared_environment)
    return protocol.draw(generator(seed))
