"""What `power` needs to know of a kind of study.

Each kind has one module, with `by_name() -> Study`; and `from_result(result) -> Study`, if it is in
RESULTS.
"""

import hashlib
import inspect
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.util import find_spec
from math import nan
from numbers import Real
from typing import Any, NamedTuple, cast

import numpy as np

from fitscape import simulate
from fitscape._arrays import Floats
from fitscape.display.result import Result
from fitscape.display.tidy import Block, Uncertain
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of
from fitscape.tables.wording import listed

# Each simulator has a module here of the same name, which is loaded only when it is asked for.
KINDS = tuple(name for name in simulate.__all__ if find_spec(f"{__package__}.{name}"))
RESULTS = {
    "Gradients": "gradients",
    "Surface": "surface",
    "Heterogeneity": "heterogeneity",
    "Mixed": "mixed",
    "Aster": "aster",
    "ReactionNorms": "reaction_norms",
    "ResponseModel": "response",
}
_INSTEAD = {
    "Bayes": "a Bayesian fit. Give it the same model, fitted without method='bayes'.",
    "AnimalModel": "a result of animal_model. For your own pedigree, give it a result of mixed "
    "with related={'id': pedigree}; for a planned one, the name 'animal_model'.",
}


class Figures(NamedTuple):
    """One quantity in one replicate. Leave out what it does not have."""

    estimate: float = nan
    truth: float = nan
    """0 also says that a test's null hypothesis holds."""
    lower: float = nan
    upper: float = nan
    p_value: float = nan


Replicate = Callable[[np.random.Generator], Mapping[str, Figures]]
"""Simulates one study and analyses it, giving each quantity by name.

Its answer may depend on nothing but the generator, so it keeps no state between calls. It is sent
to workers by cloudpickle. If it raises a FitscapeError or a LinAlgError, that is a failed fit.
"""


@dataclass(frozen=True, eq=False)
class Study:
    name: str
    """One of KINDS."""
    defaults: Mapping[str, Any]
    """Every keyword of the design. A dictionary's entries can be varied one by one."""
    prepare: Callable[..., Replicate]
    """Called once a design, with every keyword. It raises OptionError for a bad value."""
    methods: str
    """Sentences on how a study is simulated and analysed."""
    ranks: Mapping[str, Collection[int]] = field(default_factory=dict)
    """For a keyword whose one value can be a list or a matrix, its dimensions: (0, 1) for beta."""
    main: Sequence[str] = ()
    """The quantities to print and plot, if not all. "beta" stands for "beta[mass]" and its like."""
    notes: Sequence[str] = ()
    data: str = ""
    """For a fitted design, the `fingerprint` of all that shapes it and is not in `defaults`."""
    effects: Collection[str] = ()
    """For a fitted design, the keywords whose defaults are the effects that were observed."""
    square: Collection[str] = ()
    """Keywords whose matrices are square, so that an oblong one is a list of diagonals."""
    untested: str = ""
    """What to do about a quantity that was asked for and has no test."""


def find(study: object) -> Study:
    """By its name, or from a fitted result."""
    if isinstance(study, str):
        return cast(Study, _module(one_of("study", study.replace("-", "_"), KINDS)).by_name())
    if isinstance(study, Result) and type(study).__name__ in RESULTS:
        return cast(Study, _module(RESULTS[type(study).__name__]).from_result(study))
    if instead := _INSTEAD.get(type(study).__name__):
        raise OptionError(f"power cannot simulate from {instead}")
    raise OptionError(
        f"power cannot simulate from this {type(study).__name__}. Give the name of a kind of "
        f"study ({listed(KINDS, most=20, last='or')}), or a result of "
        f"{listed(RESULTS.values(), last='or')}."
    )


def _module(kind: str) -> Any:
    return import_module(f"{__package__}.{kind}")


def keywords_of(simulator: Callable[..., object]) -> dict[str, Any]:
    """A simulator's keywords with their defaults, but for its seed."""
    parameters = inspect.signature(simulator).parameters
    return {name: p.default for name, p in parameters.items() if name != "seed"}


def seed_from(rng: np.random.Generator) -> int:
    """For a simulator, which takes a seed."""
    return int(rng.integers(2**63))


def figures_of(estimates: Uncertain, i: int, truth: float = nan) -> Figures:
    e = estimates
    return Figures(e.value[i], truth, e.lower[i], e.upper[i], e.p_value[i])


def named(
    quantity: str, terms: Sequence[str], estimates: Uncertain, truth: "Floats | Sequence[float]"
) -> dict[str, Figures]:
    """By names such as "beta[mass]"."""
    return {f"{quantity}[{t}]": figures_of(estimates, i, truth[i]) for i, t in enumerate(terms)}


def by_truth(blocks: Iterable[Block], truth: Mapping[str, float]) -> dict[str, Figures]:
    """Those rows of a result whose truth is known, in the order of `truth`."""
    places = {f"{b.quantity}[{t}]": (b.estimates, i) for b in blocks for i, t in enumerate(b.terms)}
    return {name: figures_of(*places[name], x) for name, x in truth.items() if name in places}


def number(keyword: str, value: object, least: float = -1e100) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) < 1e100:
        return float(value)
    bound = f" of at least {least:g}" * (least > -1e100)
    raise OptionError(f"{keyword} must be a finite number{bound}, not {value!r}.")


def fingerprint(*parts: object) -> str:
    """Of text and arrays. Single precision hides the last digits, in which machines differ."""
    digest = hashlib.sha256()
    for part in parts:
        is_numeric = isinstance(part, np.ndarray) and part.dtype.kind in "biuf"
        plain = part.tolist() if isinstance(part, np.ndarray) and not is_numeric else part
        digest.update(np.asarray(part, "<f4").tobytes() if is_numeric else repr(plain).encode())
    return digest.hexdigest()[:32]
