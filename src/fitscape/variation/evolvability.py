"""How well a G matrix lets a population respond (Hansen and Houle 2008)."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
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
    sizes = np.where(sizes > 1e-6 * size[:, 0], sizes, 0)
    return np.vstack([sizes * varies, np.where(varies, ratios, np.nan)])


def _directions(k: int, power: int) -> Floats:
    """Spread more evenly than random ones."""
    from scipy.stats import qmc

    squares = ndtri(0.5 + qmc.Sobol(k, seed=1).random_base2(power).T / 2) ** 2
    return np.asarray(squares / squares.sum(axis=0))[None]


def _estimates(value: Floats, draws: Floats, *others: Floats) -> Estimates:
    """The interval also covers that of any `others` draws."""
    with np.errstate(all="ignore"):
        spread = np.ma.masked_invalid(draws).std(axis=1).filled(np.nan)
    first, *rest = (summarised(value[:, 0], spread, own) for own in (draws, *others))
    lower = np.fmin.reduce([e.lower for e in (first, *rest)])
    return replace(first, lower=lower, upper=np.fmax.reduce([e.upper for e in (first, *rest)]))


def _evenest(G: Floats, draws: Floats) -> tuple[Floats, float]:
    """Draws of the most nearly spherical G that the data allow; and its share of the correlations.

    Noise spreads the eigenvalues of an estimate apart, and those of draws about it further still.
    """
    variances = np.maximum(draws.diagonal(0, 1, 2), 0)
    even = np.clip(variances.mean(axis=1)[:, None], *np.quantile(variances, [0.025, 0.975], axis=0))
    sds, off = np.sqrt(variances.mean(axis=0) + 1e-300), 1 - np.eye(len(G))
    own, drawn = (off * M / np.outer(sds, sds) for M in (G, draws))
    noise = np.quantile(np.linalg.norm(drawn - own, axis=(1, 2)), 0.975)
    share = max(1 - noise / max(np.linalg.norm(own), 1e-300), 0.0)
    return (np.eye(len(G)) + share * own) * np.sqrt(even[:, None] * even[..., None]), float(share)


def evolvability(G: GMatrix, beta: object, scale: str, source: Result) -> "Evolvability":
    assert G.draws is not None
    assert G.phenotypes
    means, _, least, sds = G.phenotypes
    if one_of("scale", scale, list(_UNITS)) == "mean" and least.min() < 0:
        raise DataError(
            f"{shown(G.traits[least.argmin()])} has negative values, so it has no true zero and "
            "cannot be scaled by its mean. Use the scale 'sd'."
        )
    k, unit = len(G.traits), units_on(scale, means, sds)
    own, drawn = (M / np.outer(unit, unit) for M in (G.value[None], G.draws.transpose(2, 0, 1)))
    evenest, share = _evenest(own[0], drawn)
    spectra = [np.linalg.eigh(M) for M in (own, drawn, evenest)]
    average = (measures(v, _directions(k, 15 if len(v) == 1 else 10)) for v, _ in spectra)
    found, notes = {"average": _estimates(*average)}, list(source.notes)
    if k > 1 and share < 0.5:
        notes.append(
            "Much of the correlation in this G could be sampling error, which lowers estimates of "
            "conditional evolvability, autonomy and flexibility. Trust their intervals."
        )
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
        along = (measures(v, (direction @ U)[:, :, None] ** 2) for v, U in spectra)
        found["along beta"] = _estimates(*along)
    each = _estimates(own[0].diagonal()[:, None], drawn.diagonal(0, 1, 2).T)
    return Evolvability(source.n, tuple(notes), source._origin, scale, G, found, each)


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

    def _named(self, part: slice = slice(None)) -> list[Block]:
        names = [measure.replace("_", " ") for measure in MEASURES]
        return [Block("", names[part], name, e.part(part)) for name, e in self._found.items()]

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
            "intervals come from the draws of G, widened to cover the most nearly spherical G that "
            "the data allow, and take that scale and any beta as known."
        )
        title = f"Evolvability of {listed(self._G.traits, most=4)}"
        return Account(title, f"Traits in {_UNITS[self.scale]}", said, tables, methods)

    def _plots(self) -> Mapping[str, Plot]:
        from fitscape.display.forest import forest

        label = f"Response to unit selection, in {_UNITS[self.scale]}"
        parts = {"measures": (label, slice(3)), "ratios": ("Ratio", slice(3, None))}
        return {
            kind: Plot(
                partial(forest, {axis: self._named(own)}),
                f"The {kind} of Hansen and Houle (2008), with 95% intervals.",
            )
            for kind, (axis, own) in parts.items()
        }
