"""The result of Surface.gradients."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from fitscape.display.account import Account
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, estimates_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.slopes import Slopes, units_on
from fitscape.selection.describing import UNITS, direction, sentence
from fitscape.selection.regression import Pairs
from fitscape.selection.surface.gradients import Asked, Found
from fitscape.tables.errors import OptionError
from fitscape.tables.wording import counted


def sentence_for(asked: Asked, shape: str) -> str:
    what = (
        "Selection gradients are the first (β) and second (γ) derivatives of expected fitness, "
        "averaged over the individuals and divided by mean expected fitness (Janzen and Stern "
        "1998; Morrissey and Sakrejda 2013)"
        if asked.definition == "average"
        else "Selection gradients are the least-squares slopes of relative expected fitness on "
        f"the traits, {'with' if asked.definition == 'regression' else 'without'} any covariates "
        "(Shaw et al. 2008)"
    )
    unit = {
        "sd": "standard deviations",
        "mean": "multiples of their means",
        "none": "their own units",
    }
    how = "the delta method"
    if asked.replicates:
        held = {"spline": ", with the smoothing held", "pursuit": ", with the ridges sought afresh"}
        how = (
            f"{asked.replicates:,} refits to simulated fitness{held.get(shape, '')} (random seed "
            f"{asked.runner.seed})"
        )
    allowance = "take the traits as fixed"
    if asked.errors == "full":
        allowance = "allow for the sampling of individuals"
    said = f"{what}, for traits in {unit[asked.scale]}."
    if (asked.errors, asked.definition, shape) == ("full", "average", "spline"):
        said += (
            " So that smoothing would not shrink them, the spline was fitted again, where the data "
            "allowed, with no penalty on its quadratic part."
        )
    return f"{said} Their standard errors are from {how}, and {allowance}."


def failure_notes(found: Mapping[str | None, Found], replicates: int) -> list[str]:
    if not (failures := sum(own.failures for own in found.values())):
        return []
    total = counted(replicates * len(found), "refit")
    return [
        f"Of {total}, {failures:,} failed and were left out. Where most did, no error is given."
    ]


@dataclass(frozen=True, repr=False, eq=False)
class SurfaceGradients(Result):
    """Selection gradients on relative fitness, from a surface. With `by`, see `groups`."""

    traits: tuple[str, ...]
    scale: str
    _found: dict[str | None, Found]
    _subtitle: str
    _methods: str
    _fitness: str

    @property
    def groups(self) -> "dict[str, SurfaceGradients]":
        return {k: replace(self, _found={k: v}) for k, v in self._found.items() if k is not None}

    @property
    def _only(self) -> Found:
        if len(self._found) > 1:
            raise OptionError("Each group has its own gradients. Use tidy(), or one of groups.")
        return next(iter(self._found.values()))

    @property
    def beta(self) -> "pd.Series[float]":
        return pd.Series(self._only.estimates["beta"].value, self.traits, name="beta", copy=True)

    @property
    def beta_covariance(self) -> pd.DataFrame:
        return pd.DataFrame(
            self._only.estimates["beta"].covariance, self.traits, self.traits, copy=True
        )

    @property
    def gamma(self) -> pd.DataFrame | None:
        """Second derivatives, so the diagonal needs no doubling. None for a regression."""
        if (gamma := self._only.estimates.get("gamma")) is None:
            return None
        k = len(self.traits)
        return pd.DataFrame(Pairs.of(k).matrix(gamma.value, k), self.traits, self.traits)

    @property
    def trait_means(self) -> "pd.Series[float]":
        return pd.Series(self._only.means, self.traits, name="mean", copy=True)

    @property
    def trait_sds(self) -> "pd.Series[float]":
        return pd.Series(self._only.sds, self.traits, name="sd", copy=True)

    def _slopes(self) -> dict[str | None, Slopes]:
        return {
            name: Slopes(
                *(self.traits, own.estimates["beta"].value, own.estimates["beta"].covariance),
                *(units_on(self.scale, own.means, own.sds), self._fitness, self._methods),
            )
            for name, own in self._found.items()
        }

    def _of(self, quantity: str) -> list[Block]:
        blocks = (found.blocks(self.traits, name) for name, found in self._found.items())
        return [own[quantity] for own in blocks if quantity in own]

    def _blocks(self) -> Iterator[Block]:
        yield from self._of("beta") + self._of("gamma")
        for name, found in self._found.items():
            yield Block("trait_mean", self.traits, name, Estimates.bare(found.means))
            yield Block("trait_sd", self.traits, name, Estimates.bare(found.sds))

    def _account(self) -> Account:
        findings = [
            sentence(f"in {name}, " * bool(name) + direction(found.estimates["beta"], self.traits))
            for name, found in list(self._found.items())[:8]
        ]
        unit = UNITS[self.scale]
        titles = {
            "beta": f"Directional gradients (beta, per {unit})",
            "gamma": f"Quadratic gradients (gamma, per {unit} squared)",
        }
        tables = [estimates_grid(title, own) for k, title in titles.items() if (own := self._of(k))]
        return Account(
            "Gradients of a fitness surface", self._subtitle, findings, tables, self._methods
        )

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.display.forest import forest

        return {
            name: Plot(
                partial(forest, {f"Gradient {letter} (per {UNITS[self.scale]}{power})": own}),
                f"Gradients ({letter}) from the surface, with 95% intervals.",
            )
            for name, letter, power in (("beta", "β", ""), ("gamma", "γ", "²"))
            if (own := self._of(name))
        }
