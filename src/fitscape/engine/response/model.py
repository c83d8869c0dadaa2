"""The models by the names that users give them, and the units of their parameters."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from fitscape._arrays import Floats, Ints
from fitscape.engine.response import recursion as r
from fitscape.engine.response.problem import FAR, LAG_WEIGHTS
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of
from fitscape.tables.wording import listed

FREES = {
    "drift": (r.DRIFT,),
    "mutation": (r.VM,),
    "bulmer": (),
    "loci": (r.LOCI,),
    "epistasis": (r.EPSILON,),
    "genetic_canalization": (r.KG,),
    "environmental_canalization": (r.KC,),
    "natural_selection": (r.S,),
    "conditional": (r.KA,),
    "free_optimum": (r.THETA,),
    "macro_environment": (r.VME,),
    "random_drift": (),
}
_LAG1 = (r.RA, r.RE, r.KA1, r.KE1)
TRENDS = {
    "constant": (),
    "linear": _LAG1[:2],
    "exponential": _LAG1[2:],
    "lag1": _LAG1,
    "lag2": (*_LAG1, r.KA2, r.KE2),
    "lag3": (*_LAG1, r.KA2, r.KE2, r.KA3, r.KE3),
}
TRANSFORMS = ("log", "power", "logit")
SCALES = ("original", "log", "evolvability", "heritability", "power", "logit")
MUTATIONS = ("absolute", "mean", "phenotypic", "environmental")
_OWN_SCALES = {"evolvability": r.BY_MEAN, "heritability": r.BY_VP}
_NAMES = (
    *("mu1", "VA1", "VE1", "Ne", "n_loci", "VM", "kg", "kc", "theta", "s", "ka", "epsilon"),
    *("Veps", "d1", "Vme", "Vme", "rA", "kA1", "kA2", "kA3", "rE", "kE1", "kE2", "kE3"),
)
RECIPROCALS = (r.DRIFT, r.LOCI)


class Units(NamedTuple):
    """The user's parameter is shift + size p or, for Ne and n_loci, one over that."""

    shift: Floats
    size: Floats

    def shown(self, p: Floats) -> Floats:
        return _turned(self.shift + self.size * p)

    def taken(self, values: Floats) -> Floats:
        return (_turned(values) - self.shift) / self.size


def _turned(values: Floats) -> Floats:
    turned = values.copy()
    with np.errstate(divide="ignore"):
        turned[..., RECIPROCALS] = 1 / values[..., RECIPROCALS]
    return turned


@dataclass(frozen=True)
class Model:
    mechanisms: tuple[str, ...] = ()
    trend: str | None = None
    scale: str = "original"
    fixed: Mapping[str, float] = field(default_factory=dict)
    power: float | None = None
    distance: str = "absolute"
    free_disequilibrium: bool = False
    mutation_scale: str | None = None
    signed: bool = False
    shared_environment: bool = False
    variance_drifts: bool = True

    def __post_init__(self) -> None:
        for mechanism in self.mechanisms:
            one_of("Each of mechanisms", mechanism, list(FREES))
        one_of("trend", "constant" if self.trend is None else self.trend, list(TRENDS))
        one_of("scale", self.scale, SCALES)
        one_of("distance", self.distance, ("absolute", "squared"))
        one_of("mutation_scale", self.mutation_scale or "absolute", MUTATIONS)
        if (self.scale == "power") != (self.power is not None):
            raise OptionError(
                "scale='power' and power, such as 0.5 for the square root, go together."
            )
        if self.power is not None and not (
            isinstance(self.power, Real) and 0.01 <= abs(self.power) <= 10
        ):
            raise OptionError(
                "power must be from 0.01 to 10 in size. In place of 0, use the log scale."
            )
        if self.mutation_scale == "mean" and self.scale in TRANSFORMS:
            raise OptionError("mutation_scale='mean' needs an untransformed trait. Leave it out.")
        used, canalized = {*self.free, *self.held}, {r.KG, r.KC}
        for asked, what, met, need in (
            (
                r.THETA in used,
                "An optimum",
                used & {*canalized, r.S},
                "canalization or natural_selection",
            ),
            (self.distance == "squared", "distance", used & canalized, "a kind of canalization"),
            (r.D1 in used, "A first disequilibrium", self.has_bulmer, "the mechanism bulmer"),
            (self.mutation_scale, "mutation_scale", r.VM in used, "the mechanism mutation"),
            (self.signed, "signed", used.intersection(LAG_WEIGHTS), "a trend with lags"),
            (
                not self.variance_drifts,
                "variance_drifts",
                self.is_random,
                "the mechanism random_drift",
            ),
        ):
            if asked and not met:
                raise OptionError(
                    f"{what} has no effect without {need}. Add that, or leave it out."
                )
        if self.needs_laplace and self.shared_environment:
            raise OptionError(
                "With shared_environment, random_drift is for the means alone. Set "
                "variance_drifts to False (--steady-variance)."
            )

    @property
    def is_random(self) -> bool:
        return "random_drift" in self.mechanisms

    @property
    def needs_laplace(self) -> bool:
        return self.is_random and self.variance_drifts

    @property
    def has_bulmer(self) -> bool:
        return bool({"bulmer", "loci"}.intersection(self.mechanisms)) or r.LOCI in self.held

    @property
    def shifts(self) -> int:
        """The place of Vme."""
        return r.VGE if self.shared_environment else r.VME

    @cached_property
    def mutation(self) -> int:
        if self.mutation_scale:
            return MUTATIONS.index(self.mutation_scale)
        return _OWN_SCALES.get(self.scale, r.ABSOLUTE)

    @cached_property
    def names(self) -> list[str]:
        names = list(_NAMES)
        if self.trend or self.scale in _OWN_SCALES:
            names[r.A1], names[r.E1] = "A1", "E1"
        names[r.VM] = ("VM", "IM", "hm2", "hm2")[self.mutation]
        return names

    @cached_property
    def held(self) -> dict[int, float]:
        """The fixed parameters by place, in the user's units."""
        if not isinstance(self.fixed, Mapping):
            raise OptionError("fixed takes a dictionary, such as {'Ne': 10}.")
        places = {name: j for j, name in enumerate(self.names)} | {"Vme": self.shifts}
        if self.scale not in _OWN_SCALES:
            places |= {"VA1": r.A1, "VE1": r.E1, "A1": r.A1, "E1": r.E1}
        ranges: dict[int, tuple[float, float]]
        ranges = dict.fromkeys((r.A1, r.E1, r.VM, r.VEPS, r.VME, r.VGE), (0, math.inf))
        ranges |= dict.fromkeys(RECIPROCALS, (1, math.inf)) | {r.KA: (0, 1)}
        ranges |= dict.fromkeys(LAG_WEIGHTS, (-FAR * self.signed, FAR))
        ranges |= {r.A1: (0, 1)} if self.scale == "heritability" else {}
        held = {}
        for name, value in self.fixed.items():
            j = places[one_of("Each name in fixed", name, list(places))]
            low, high = ranges.get(j, (-math.inf, math.inf))
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (
                is_number and low <= value <= high and (j in RECIPROCALS or math.isfinite(value))
            ):
                span = f"from {low:g} to {high:g}" if j in ranges else "that is finite"
                raise OptionError(f"{name} must be fixed at a number {span}, not {value!r}.")
            held[j] = float(value)
        return held

    @cached_property
    def free(self) -> tuple[int, ...]:
        asked = [r.MU1, r.A1, r.E1, *TRENDS[self.trend or "constant"]]
        asked += [j for name, places in FREES.items() if name in self.mechanisms for j in places]
        asked += [r.D1] * bool(self.free_disequilibrium) + [r.VME] * bool(self.shared_environment)
        places = dict.fromkeys(self.shifts if j == r.VME else j for j in asked)
        return tuple(j for j in places if j not in self.held)

    @property
    def tied(self) -> bool:
        return r.THETA not in (*self.free, *self.held)

    @cached_property
    def form(self) -> Ints:
        used = {*self.free, *self.held}
        form = [_OWN_SCALES.get(self.scale, r.ABSOLUTE), self.mutation, max(used) >= r.RA]
        form += [self.has_bulmer, bool(used & {r.KG, r.KC}), self.distance == "squared"]
        return np.array([*form, bool(self.shared_environment), False], np.intp)

    @property
    def needs_positive_means(self) -> bool:
        return r.BY_MEAN in (self.form[r.SCALE], self.mutation)

    def units(self, origin: float, unit: float) -> Units:
        shift, size = np.zeros(r.CV + 1), np.ones(r.CV + 1)
        shift[[r.MU1, r.THETA]], size[[r.MU1, r.THETA]] = origin, unit
        relative = (unit / origin) ** 2 if self.needs_positive_means else 1
        of_variance = (unit**2, relative, 1, 1)
        size[[r.A1, r.D1]] = of_variance[self.form[r.SCALE]]
        size[r.E1] = relative if self.scale == "evolvability" else unit**2
        size[r.VM], size[[r.VME, r.VGE]] = of_variance[self.mutation], unit**2
        size[[r.KG, r.KC]] = 1 / unit ** (1 + int(self.form[r.SQUARED]))
        size[r.EPSILON], size[[r.S, r.VEPS]] = 1 / unit, 1 / unit**2
        return Units(shift, size)

    def given(self, origin: float, unit: float) -> Floats:
        """p, with the fixed parameters in place and the rest neutral."""
        units, p, places = self.units(origin, unit), r.neutral(), list(self.held)
        values = units.shown(p)
        values[places] = list(self.held.values())
        p[places] = units.taken(values)[places]
        p[r.CV] = unit / origin if self.needs_positive_means else 0
        p[r.THETA] = p[r.MU1] if self.tied else p[r.THETA]
        return p

    def __str__(self) -> str:
        words = {
            "bulmer": "the Bulmer effect",
            "loci": "finite loci",
            "free_optimum": "a free optimum",
        }
        words |= {
            "conditional": "conditional evolvability",
            "macro_environment": "environmental shifts",
        }
        parts = [f"the {self.trend} trend"] * (self.trend not in (None, "constant"))
        parts += [words.get(name, name.replace("_", " ")) for name in self.mechanisms]
        parts += ["shifts shared by the lines"] * bool(self.shared_environment)
        held = listed((f"{name} = {value:.4g}" for name, value in self.fixed.items()), most=30)
        scale = self.scale + (f" {self.power:g}" if self.power else "")
        said = listed(parts, most=20) or "constant variances"
        return f"{said}{f' ({held})' * bool(held)}, on the {scale} scale"
