"""The designs of a power run: every combination of the listed values."""

import dataclasses
import hashlib
import json
import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice, product
from numbers import Real
from typing import Any

import numpy as np

from fitscape.planning.power.study import Study, number
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of
from fitscape.tables.wording import did_you_mean, listed, quoted, shown

MOST_DESIGNS = 2_000
_OF_THE_RUN = ("replicates", "alpha", "seed", "n_jobs", "checkpoint", "scheduler")


class Several(list[object]):
    """Values to compare, even where the list could be read as one value."""


@dataclass(frozen=True, eq=False)
class Axis:
    """A keyword that was given, or one entry of a keyword that takes a dictionary."""

    keyword: str
    entry: str | None
    values: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.keyword if self.entry is None else f"{self.keyword}[{self.entry}]"


@dataclass(frozen=True, eq=False)
class Grid:
    axes: tuple[Axis, ...]
    defaults: Mapping[str, Any]
    hints: tuple[str, ...]
    """Sentences on each list that was read as one value."""

    @staticmethod
    def of(study: Study, given: Mapping[str, object]) -> "Grid":
        axes = [axis for keyword in given for axis in _axes(study, keyword, given[keyword])]
        if (count := math.prod(len(axis.values) for axis in axes)) > MOST_DESIGNS:
            raise OptionError(
                f"These values make {count:,} designs, more than the limit of {MOST_DESIGNS:,}. "
                "List fewer values."
            )
        hints = [
            f"{axis.name}={label(one)} is one value, not {len(one)} to compare. To compare "
            "several, give a list of such values."
            for axis in axes
            if len(axis.values) == 1 and axis.keyword != "traits"
            for one in axis.values
            if isinstance(one, list) and len(one) > 1 and _rank(given[axis.keyword]) == _rank(one)
        ]
        return Grid(tuple(axes), study.defaults, tuple(hints))

    @property
    def cells(self) -> list[tuple[Any, ...]]:
        """A value from each axis. The last axis changes fastest."""
        return list(product(*(axis.values for axis in self.axes)))

    def keywords(self, cell: tuple[Any, ...]) -> dict[str, Any]:
        values = dict(self.defaults)
        for axis, value in zip(self.axes, cell, strict=True):
            before = values[axis.keyword]
            if axis.entry is not None:
                value = {**(before or {}), axis.entry: value}
            elif isinstance(before, Mapping):
                value = dict.fromkeys(before, value)
            values[axis.keyword] = value
        return values

    def key(self, cell: tuple[Any, ...]) -> str:
        """Names a design by how it departs from the defaults, whatever else is in the grid."""
        values, usual = plain(self.keywords(cell)), plain(self.defaults)
        changed = {k: _departure(v, usual[k]) for k, v in values.items() if v != usual[k]}
        return json.dumps(changed, sort_keys=True)

    def label(self, cell: tuple[Any, ...]) -> str:
        """By the values that vary; empty if none does."""
        pairs = zip(self.axes, cell, strict=True)
        return ", ".join(f"{a.name}={label(v)}" for a, v in pairs if len(a.values) > 1)


def stream_of(key: str) -> int:
    return int.from_bytes(hashlib.sha256(key.encode()).digest()[:8], "little")


def plain(value: object) -> Any:
    """As JSON holds it, with equal values alike: 1 and 1.0, a tuple and a list."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Real):
        real = float(value)
        return int(real) if real.is_integer() and abs(real) < 1e15 else real
    if dataclasses.is_dataclass(value):
        return {
            f.name: plain(getattr(value, f.name)) for f in dataclasses.fields(value) if f.compare
        }
    if isinstance(value, Mapping):
        return {str(k): plain(v) for k, v in value.items()}
    return [plain(v) for v in value] if isinstance(value, Iterable) else str(value)


def label(value: object) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(label, value))}]"
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{k}: {label(v)}" for k, v in value.items()) + "}"
    if stages := getattr(value, "stages", None):
        return " > ".join(f"{stage.name} ({stage.family})" for stage in stages)
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _departure(value: Any, usual: Any) -> Any:
    if isinstance(value, dict) and isinstance(usual, dict):
        return {k: v for k, v in value.items() if v != usual.get(k)}
    return value


def _axes(study: Study, keyword: str, given: object) -> Iterator[Axis]:
    if keyword not in study.defaults:
        raise OptionError(
            f"This {study.name} study has no keyword {shown(keyword)}."
            f"{did_you_mean(keyword, [*study.defaults, *_OF_THE_RUN])} It has "
            f"{listed(study.defaults, most=30)}."
        )
    usual = study.defaults[keyword]
    if isinstance(usual, Mapping) and not isinstance(given, Mapping):
        values = tuple(number(keyword, v) for v in _values(keyword, given, (0,)))
        if len(usual) > 1 and len(values) > 1:
            raise OptionError(
                f"{keyword} takes one number for all its entries, or a dictionary such as "
                f"{{{shown([*usual][-1])}: [0, 0.5]}}. Its keys can be {quoted(usual, last='or')}."
            )
        yield Axis(keyword, None, values)
        return
    if not isinstance(given, Mapping):
        if keyword in study.square and _is_oblong(given):
            given = Several(_as_lists(given))
        values = _values(keyword, given, study.ranks.get(keyword, (0,)))
        # np.linspace gives 100.0 individuals.
        counts = type(usual) is int and all(isinstance(v, float) for v in values)
        yield Axis(keyword, None, tuple(map(plain, values)) if counts else values)
        return
    for entry, own in given.items():
        if isinstance(usual, Mapping):
            one_of(f"Each key of {keyword}", entry, list(usual))
        elif usual is not None:
            raise OptionError(f"{keyword} takes a value or a list of values, not a dictionary.")
        name = f"{keyword}[{entry}]"
        yield Axis(keyword, entry, tuple(number(name, v) for v in _values(name, own, (0,))))


def _values(name: str, given: object, ranks: Collection[int]) -> tuple[Any, ...]:
    value = _as_lists(given)
    if not isinstance(value, list) or (
        value and _rank(value) in ranks and not isinstance(given, Several)
    ):
        return (value,)
    if not value:
        raise OptionError(f"{name} is an empty list. Give it a value, or leave it out.")
    if any(_rank(one) not in ranks for one in value if isinstance(one, list)):
        if isinstance(given, Several) and set(ranks) == {0}:
            raise OptionError(
                f"{name} takes no commas. Put spaces between the values to compare, and write "
                "numbers like 1000 or 0.5."
            )
        raise OptionError(
            f"{name} cannot be {shown(label(value))}. Give a value or a list of them."
        )
    texts = [json.dumps(plain(one), sort_keys=True) for one in value]
    if len(set(texts)) < len(texts):
        twice = next(one for one, text in zip(value, texts, strict=True) if texts.count(text) > 1)
        raise OptionError(f"{name} lists {quoted([label(twice)])} twice. List each value once.")
    return tuple(value)


def _as_lists(value: object) -> Any:
    """Ranges, arrays and tuples as lists, and NumPy's numbers as Python's."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if hasattr(value, "to_numpy"):
        return value.to_numpy().tolist()
    if not isinstance(value, Iterable) or isinstance(value, str | bytes | Mapping):
        return value
    items = [_as_lists(item) for item in islice(value, 10 * MOST_DESIGNS)]
    if len(items) == 10 * MOST_DESIGNS:
        raise OptionError(f"A list makes more than {MOST_DESIGNS:,} designs. List fewer values.")
    return sorted(items, key=repr) if isinstance(value, set | frozenset) else items


def _is_oblong(value: object) -> bool:
    return _rank(value) == 2 and len(set(np.shape(_as_lists(value)))) > 1


def _rank(value: object) -> int | None:
    """The number of dimensions; None if it is ragged."""
    try:
        return np.ndim(_as_lists(value))
    except ValueError:
        return None
