"""What one simulated study hands to the calibration: its intervals and its tests."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import nan
from typing import NamedTuple


class Interval(NamedTuple):
    estimate: float
    lower: float
    upper: float
    truth: float


class Null(NamedTuple):
    """A test of a hypothesis that is true."""

    p_value: float

    @staticmethod
    def claimed(found):
        """For a finding that has no p-value."""
        return Null(0.0 if found else 1.0)


@dataclass(frozen=True)
class Study:
    name: str
    run: Callable[..., Mapping[str, Interval | Null]]
    """From a seed to the cells, by name."""
    count: int = 1000
    classical: bool = False
    """Whether `run` takes classical=True, for the method that the default replaces."""
    quick: bool = False
    """Whether the tests run a slice of it."""
    limits: Mapping[str, float] = field(default_factory=dict)
    """For cells that docs/limits.md admits miss the aim: the worst rate that it allows."""


class Rows:
    """A result's tidy table, by quantity and term."""

    def __init__(self, result, group=None):
        table = result.tidy()
        own = table["group"].isna() if group is None else table["group"] == group
        self.rows = {(row.quantity, row.term): row for row in table[own].itertuples()}

    def interval(self, quantity, term, truth):
        if (row := self.rows.get((quantity, term))) is None:
            return Interval(nan, nan, nan, truth)
        return Interval(row.estimate, row.lower, row.upper, truth)

    def null(self, quantity, term):
        return Null(self.rows[quantity, term].p_value)
