"""The result of fs.episodes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fitscape._arrays import Floats, Ints
from fitscape.display.account import Account, Grid, Row
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import HEADERS, Block, estimates_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.slopes import Slopes
from fitscape.selection.describing import Study, direction
from fitscape.tables.wording import listed

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FEW_GROUPS = 3


@dataclass(frozen=True, eq=False)
class Split:
    """One population's estimates, episode by episode and then for the total."""

    n: int
    estimates: dict[str, Estimates]
    entrants: Ints
    units: Floats


@dataclass(frozen=True, repr=False, eq=False)
class Episodes(Result):
    """Selection in each episode. Tables have a row for each episode, within each group if any."""

    _study: Study
    _splits: dict[str | None, Split]
    _cumulative: bool

    @property
    def differentials(self) -> pd.DataFrame:
        """The shift in each trait's mean during each episode. They add up to the total."""
        return self._wide("differential")

    @property
    def beta(self) -> pd.DataFrame:
        """Each episode's share of the total gradient. They add up to the total."""
        return self._wide("beta")

    @property
    def beta_conditional(self) -> pd.DataFrame:
        """The gradient among those that enter each episode. They do not add up."""
        return self._wide("beta_conditional")

    @property
    def opportunity(self) -> "pd.Series[float]":
        """The variance of relative fitness among those that enter each episode."""
        return self._wide("opportunity")["opportunity"]

    @property
    def _episodes(self) -> list[str]:
        names = self._study.request.fitness
        return [*names, "all episodes" if "total" in names else "total"]

    def _by_episode(self, quantity: str, split: Split) -> list[tuple[str, Estimates]]:
        estimates = split.estimates[quantity]
        width = 1 if quantity == "opportunity" else len(self._study.request.traits)
        starts = range(0, len(estimates.value), width)
        return [
            (name, estimates.part(slice(start, start + width)))
            for name, start in zip(self._episodes, starts, strict=False)
        ]

    def _wide(self, quantity: str) -> pd.DataFrame:
        rows = {
            episode if group is None else (group, episode): part.value
            for group, split in self._splits.items()
            for episode, part in self._by_episode(quantity, split)
        }
        columns = [quantity] if quantity == "opportunity" else list(self._study.request.traits)
        table = pd.DataFrame(rows, columns, copy=True).T
        return table.rename_axis(["group", "episode"][-table.index.nlevels :])

    def _slopes(self) -> dict[str | None, Slopes]:
        """The total over the episodes."""
        traits, found = self._study.request.traits, {}
        for group, split in self._splits.items():
            beta, last = split.estimates["beta"], slice(-len(traits), None)
            V = None if beta.covariance is None else beta.covariance[last, last]
            found[group] = Slopes(traits, beta.value[last], V, split.units, "", self._methods())
        return found

    def _blocks(self) -> Iterator[Block]:
        traits = self._study.request.traits
        for group, split in self._splits.items():
            for quantity in ("beta", "beta_conditional", "differential"):
                for episode, part in self._by_episode(quantity, split):
                    yield Block(quantity, [f"{episode}:{t}" for t in traits], group, part)
            yield Block("opportunity", self._episodes, group, split.estimates["opportunity"])
            entrants = Estimates.bare(np.append(split.entrants, split.n).astype(np.float64))
            yield Block("n", self._episodes, group, entrants)

    def _episode_blocks(self, quantity: str, group: str | None) -> list[Block]:
        """With episodes in the place of groups, and the total as what they have in common."""
        traits, total = self._study.request.traits, self._episodes[-1]
        return [
            Block(quantity, traits, None if episode == total else episode, part)
            for episode, part in self._by_episode(quantity, self._splits[group])
        ]

    def _account(self) -> Account:
        study, unit, traits = self._study, self._study.unit, self._study.request.traits
        tables = [
            (
                "beta",
                f"Shares of the total gradient (beta, per {unit})",
                "They add up to the total.",
            ),
            (
                "beta_conditional",
                f"Gradients within each episode (per {unit})",
                "Direct selection among those that enter the episode. These do not add up.",
            ),
            (
                "differential",
                f"Selection differentials (S, in {unit}s)",
                "The shift in the mean during each episode. They add up to the total.",
            ),
        ]
        findings, grids = [], []
        for group, split in self._splits.items():
            where = "" if group is None else f" where {study.by} is {group}"
            parts = self._by_episode("beta", split)
            findings.append(f"Over all episodes{where}, {direction(parts[-1][1], traits)}.")
            if len(self._splits) <= _FEW_GROUPS:
                findings += [
                    f"Through {name}{where}, {direction(part, traits)}."
                    for name, part in parts[:-1]
                ]
            for quantity, title, caption in tables:
                grid = estimates_grid(
                    title + where,
                    self._episode_blocks(quantity, group),
                    group="Episode",
                    overall=self._episodes[-1],
                    caption=caption,
                )
                grids.append(replace(grid, brief=quantity == "beta" or group is None))
            grids.append(self._opportunity_grid(split, where))
        subtitle = study.subtitle(self.n, len(self._splits) * bool(study.request.by))
        return Account(
            f"Episodes of selection on {study.subject}", subtitle, findings, grids, self._methods()
        )

    def _opportunity_grid(self, split: Split, where: str) -> Grid:
        block, rows = Block("", self._episodes, None, split.estimates["opportunity"]), []
        for i, n in enumerate([*split.entrants, split.n]):
            name, *figures = block.cells(i)
            rows.append(Row([name, f"{n:,}", *figures]))
        return Grid(
            f"Opportunity for selection{where}",
            ["Episode", "Entering", *HEADERS],
            rows,
            "The variance of relative fitness among those that enter each episode. The episodes "
            "do not add up to the total, which includes how they compound and covary.",
        )

    def _methods(self) -> str:
        study = self._study
        kind = "running totals" if self._cumulative else "multiplicative components"
        said = [
            *study.data_sentences(self.n),
            f"Fitness was recorded as {listed(study.request.fitness)}, in that order, as {kind}.",
            study.scale_sentence(),
            "That scale, taken before any selection, was kept throughout.",
            "Each episode's differential is the shift in the trait mean when individuals are "
            "weighted by their fitness up to and including it (Arnold and Wade 1984).",
            "Additive gradients use the trait covariances before the first episode, so that they "
            "sum to the total gradient (Lande and Arnold 1983; Wade and Kalisz 1989); gradients "
            "within an episode use the covariances at its start.",
        ]
        if study.request.covariates:
            said.append(f"Gradients hold {listed(study.request.covariates)} constant.")
        if study.request.by:
            said.append(f"Each level of {study.by} was standardised and analysed separately.")
        return " ".join([*said, study.errors_sentence()])

    def _plots(self) -> Mapping[str, Plot]:
        plots = {}
        for group in list(self._splits)[:12]:
            where = "" if group is None else f" where {self._study.by} is {group}"
            caption = f"Directional selection in each episode{where}, with 95% intervals."
            plots[group or "episodes"] = Plot(partial(self._draw, group), caption)
        return plots

    def _draw(self, group: str | None) -> "Figure":
        from fitscape.display.forest import forest

        per = f"\n(relative fitness per {self._study.unit})"
        columns = {
            f"Share of the total gradient β{per}": self._episode_blocks("beta", group),
            f"Gradient within the episode{per}": self._episode_blocks("beta_conditional", group),
        }
        title = None if group is None else f"{self._study.by} {group}"
        return forest(columns, overall=self._episodes[-1], title=title)
