"""Numbers that carry their first and second derivatives through arithmetic."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Jet:
    """The derivatives' axes come first, so that plain arrays broadcast against them."""

    value: Any
    gradient: Any
    hessian: Any
    __array_ufunc__ = None  # an array on the left leaves the arithmetic to the jet

    @staticmethod
    def inputs(values: list[Any]) -> "list[Jet]":
        count, shape = len(values), np.shape(values[0])
        basis = np.eye(count).reshape(count, count, *[1] * len(shape))
        none = np.zeros((count, count, *[1] * len(shape)))
        return [Jet(value, own, none) for value, own in zip(values, basis, strict=True)]

    @property
    def real(self) -> Any:
        return self.value.real

    def through(self, value: Any, slope: Any, bend: Any) -> "Jet":
        g = self.gradient
        return Jet(value, slope * g, slope * self.hessian + (bend * g) * g[:, None])

    def log(self) -> "Jet":
        return self.through(np.log(self.value), 1 / self.value, -1 / self.value**2)

    def __add__(self, other: Any) -> "Jet":
        if not isinstance(other, Jet):
            return Jet(self.value + other, self.gradient, self.hessian)
        parts = self.gradient + other.gradient, self.hessian + other.hessian
        return Jet(self.value + other.value, *parts)

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Jet):
            if isinstance(other, float) and other in (0, 1):  # most parameters are neutral
                return self if other else 0.0
            return Jet(self.value * other, self.gradient * other, self.hessian * other)
        cross = self.gradient * other.gradient[:, None]
        return Jet(
            self.value * other.value,
            self.gradient * other.value + other.gradient * self.value,
            self.hessian * other.value + other.hessian * self.value + cross + cross.swapaxes(0, 1),
        )

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Any) -> Any:
        return self + other * -1.0

    def __rsub__(self, other: Any) -> Any:
        return self * -1.0 + other

    def __pow__(self, k: float) -> "Jet":
        power, inverse = self.value**k, 1 / self.value
        return self.through(power, k * power * inverse, k * (k - 1) * power * inverse * inverse)

    def __rtruediv__(self, other: Any) -> Any:
        return self**-1 * other

    def __rpow__(self, base: float) -> "Jet":
        power = base**self.value
        return self.through(power, power * np.log(base), power * np.log(base) ** 2)
