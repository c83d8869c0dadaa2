"""Directional gradients, as one analysis hands them to another."""

from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from fitscape._arrays import Floats


@dataclass(frozen=True, eq=False)
class Slopes:
    traits: tuple[str, ...]
    beta: Floats
    covariance: Floats | None
    units: Floats | None
    """How much of each trait its gradient is for; None if that is not known."""
    fitness: str = ""
    methods: str = ""
    scale: str | None = None
    """Without `units`, "sd" if that much is known."""


@runtime_checkable
class HasSlopes(Protocol):
    def _slopes(self) -> dict[str | None, Slopes]:
        """By group, with None first if there are gradients for all the data."""


def units_on(scale: str, means: Floats, sds: Floats) -> Floats:
    return {"sd": sds, "mean": means, "none": 1 + 0 * sds}[scale]
