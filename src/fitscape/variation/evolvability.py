"""How well a G matrix lets a population respond (Hansen and Houle 2008)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fitscape._arrays import Floats
from fitscape.display.account import Account, figure
from fitscape.display.result import Plot, Result
from fitscape.display.tidy import Block, untested_grid
from fitscape.engine.estimates import Estimates
from fitscape.models.slopes import units_on
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.options import one_of
from fitscape.tables.wording import listed, shown
from fitscape.variation.derived import summarised
from fitscape.variation.g_matrix import GMatrix
from fitscape.variation.gradients import slopes_of

MEASURES = (
    *("evolvability", "respondability", "conditional_evolvability"),
    *("autonomy", "integration", "flexibility"),
)
_UNITS = {"sd": "phenotypic SDs", "mean": "multiples of their means", "none": "their own units"}


def measures(values: Floats, squares: Floats) -> Floats:
    """(measures, matrices), from eigenvalues (matrices, k).

    `squares` (matrices or 1, k, directions) are the directions' squared parts along the axes.
    """
    values = np.maximum(values, 1e-300 + 1e-14 * values.max(axis=1, keepdims=True))[:, None]
    size = values.max(axis=2)
    e, r, c = (((values / size[..., None]) ** power @ squares)[:, 0] for power in (1, 2, -1))
    r, c = np.sqrt(r), 1 / c
    e_mean = e.mean(axis=1) if squares.shape[2] == 1 else values[:, 0].mean(axis=1) / size[:, 0]
    sizes = size[:, 0] * [e_mean, r.mean(axis=1), c.mean(axis=1)]
    ratios = np.array([(c / e).mean(axis=1), 1 - (c / e).mean(axis=1), (e / r).mean(axis=1)])
    varies = size[:, 0] > 1e-200
    return np.vstack([sizes * varies, np.where(varies, ratios, np.nan)])


def _directions(k: int, power: int) -> Floats:
    """Spread more evenly than random ones."""
    from scipy.stats import qmc

    squares = ndtri(0.5 + qmc.Sobol(k, seed=1).random_base2(power).T / 2) ** 2
    return np.asarray(squares / squares.sum(axis=0))[None]


def _estimates(value: Floats, draws: Floats) -> Estimates:
    with np.errstate(all="ignore"):
        spread = np.ma.masked_invalid(draws).std(axis=1).filled(np.nan)
    return summarised(value[:, 0], spread, draws)


def evolvability(G: GMatrix, beta: object, scale: str, source: Result) -> "Evolvability":
    assert G.draws is not None
    assert G.phenotypes
    means, sds, least = G.phenotypes
    if one_of("scale", scale, list(_UNITS)) == "mean" and least.min() < 0:
        raise DataError(
            f"{shown(G.traits[least.argmin()])} has negative values, so it has no true zero and "
            "cannot be scaled by its mean. Use the scale 'sd'."
        )
    k, unit = len(G.traits), units_on(scale, means, sds)
    own, drawn = (M / np.outer(unit, unit) for M in (G.value[None], G.draws.transpose(2, 0, 1)))
    (values, axes), (others, other_axes) = np.linalg.eigh(own), np.linalg.eigh(drawn)
    average = measures(values, _directions(k, 15)), measures(others, _directions(k, 10))
    found = {"average": _estimates(*average)}
    if beta is not None:
        slopes = slopes_of(beta, G)
        if None not in slopes and len(slopes) > 1:
            raise OptionError("Each group has its own gradients. Give one of its groups as beta.")
        first, direction = next(iter(slopes.values())), np.zeros(k)
        at = G.places(first.traits)
        direction[at] = first.beta * (1 if first.units is None else unit[at] / first.units)
        if not direction.any():
            raise DataError("beta is zero for every trait, and so has no direction.")
        direction /= np.linalg.norm(direction)
        along = (
            measures(v, (direction @ U)[:, :, None] ** 2)
            for v, U in ((values, axes), (others, other_axes))
        )
        found["along beta"] = _estimates(*along)
    each = _estimates(own[0].diagonal()[:, None], drawn.diagonal(0, 1, 2).T)
    return Evolvability(source.n, source.notes, source._origin, scale, G, found, each)


@dataclass(frozen=True, repr=False, eq=False)
class Evolvability(Result):
    """For a selection gradient of length 1."""

    scale: str
    _G: GMatrix
    _found: dict[str, Estimates]
    _each: Estimates

    @property
    def table(self) -> pd.DataFrame:
        """A row for each measure, and columns "average" and any "along beta"."""
        return pd.DataFrame({name: e.value for name, e in self._found.items()}, list(MEASURES))

    def _blocks(self) -> Iterable[Block]:
        for k, measure in enumerate(MEASURES):
            yield from (
                Block(measure, [name], None, e.part([k])) for name, e in self._found.items()
            )
        yield Block("evolvability", self._G.traits, None, self._each)

    def _named(self) -> list[Block]:
        names = [measure.replace("_", " ") for measure in MEASURES]
        return [Block("", names, name, e) for name, e in self._found.items()]

    def _account(self) -> Account:
        said = [
            f"{'On average' if name == 'average' else 'Along beta'}, evolvability is "
            f"{figure(e.value[0], 2)}, and {figure(e.value[2], 2)} with all other directions held "
            "still."
            for name, e in self._found.items()
        ]
        tables = [untested_grid(str(b.group).capitalize(), b, "Measure") for b in self._named()]
        tables.append(
            untested_grid("Each trait alone", Block("", self._G.traits, None, self._each))
        )
        methods = (
            f"{self._G.methods} Evolvability and its kin (Hansen and Houle 2008) are for traits in "
            f"{_UNITS[self.scale]}, averaged over evenly spread directions. Their errors and "
            "intervals come from the draws of G, and take that scale and any beta as known."
        )
        title = f"Evolvability of {listed(self._G.traits, most=4)}"
        return Account(title, f"Traits in {_UNITS[self.scale]}", said, tables, methods)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.display.forest import forest

        label = f"For traits in {_UNITS[self.scale]}"
        return {"measures": Plot(partial(forest, {label: self._named()}), "With 95% intervals.")}
