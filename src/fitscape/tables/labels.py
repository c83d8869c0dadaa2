"""A column that sorts rows into classes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fitscape._arrays import Ints, Mask


@dataclass(frozen=True)
class Labels:
    """Each row's position in `levels`, or -1 where the label is missing."""

    codes: Ints
    levels: tuple[str, ...]

    @staticmethod
    def of(codes: Ints, names: Sequence[str | None], *, keep_order: bool = False) -> "Labels":
        """Merge the codes whose names agree. A name of None, or a code of -1, is missing."""
        levels = [name for name in dict.fromkeys(names) if name is not None]
        if not keep_order and "".join(levels).isdecimal():
            levels.sort()
            levels.sort(key=float)
        elif not keep_order:
            levels.sort(key=_natural)
        place: dict[str | None, int] = {None: -1}
        place.update(zip(levels, range(len(levels)), strict=True))
        recode = np.array([*map(place.__getitem__, names), -1], dtype=np.intp)
        return Labels(recode[codes], tuple(levels))

    @property
    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Mask | Ints | slice) -> "Labels":
        """The chosen rows, with the levels that still occur."""
        codes = self.codes[rows]
        seen = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        if seen.all():
            return Labels(codes, self.levels)
        recode = np.append(np.cumsum(seen) - 1, -1)
        return Labels(recode[codes], tuple(self.levels[i] for i in np.flatnonzero(seen)))

    def among(self, levels: Sequence[str]) -> Ints:
        """Each row's position in another list of levels, or -1."""
        place = {level: i for i, level in enumerate(levels)}
        return np.array([*(place.get(level, -1) for level in self.levels), -1])[self.codes]

    def crossed(self, other: "Labels", joint: str = " ") -> "Labels":
        """One level for each combination that occurs."""
        known = ~(self.missing | other.missing)
        width = len(other.levels)
        pairs, found = np.unique((self.codes * width + other.codes)[known], return_inverse=True)
        codes = np.full(len(known), -1, dtype=np.intp)
        codes[known] = found
        parts = [(self.levels[pair // width], other.levels[pair % width]) for pair in pairs]
        names = [joint.join(part) for part in parts]
        if len(set(names)) < len(names):
            names = [f"{first!r} {second!r}" for first, second in parts]
        return Labels(codes, tuple(names))


def _natural(label: str) -> tuple[float, list[tuple[str, int]], str]:
    """Numbers first and by size, then words with "plot2" before "plot10"."""
    if re.fullmatch(r"-?\d+(\.\d+)?", label):
        return float(label), [], label
    pieces = re.findall(r"(\D*)(\d{0,18})", label.casefold())
    return np.inf, [(word, int(digits or -1)) for word, digits in pieces], label
