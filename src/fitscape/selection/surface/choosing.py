"""From the name of a shape to its fit: which columns, and how many knots."""

import numpy as np

from fitscape.engine.surfaces.shapes import Shape
from fitscape.selection.regression import two_valued
from fitscape.selection.surface.pursuit import pursue
from fitscape.selection.surface.solving import Observed, Settings, Solved
from fitscape.tables.errors import EstimationError

SHAPES = ("flat", "linear", "quadratic", "spline", "pursuit")
# By the number of traits: the first choice of knots, then those to try if the curve needs them.
_KNOTS = {1: (10, 20, 40), 2: (5, 8, 11)}
_ADDED_KNOTS = (6, 12)
# The effective df of a spline's roughest part, above which more knots are worth a try.
_SATURATED = 0.4


def solve(observed: Observed, settings: Settings) -> Solved:
    z, shape, knots = observed.points.z, settings.shape, settings.knots
    if shape == "spline":
        return _spline(observed, _choices(knots, len(z)))
    if shape == "pursuit":
        return pursue(observed, settings, np.random.default_rng(settings.runner.seed), tries=3)
    squared = np.flatnonzero(~two_valued(z.T)).tolist()
    return observed.solve(Shape.polynomial(len(z), SHAPES.index(shape), squared))


def _choices(knots: int | None, k: int) -> tuple[int, ...]:
    return (knots,) if knots else _KNOTS.get(k, _ADDED_KNOTS)


def wants_knots(solved: Solved, settings: Settings) -> bool:
    """Whether more might help, and were not tried."""
    most = _choices(settings.knots, len(solved.observed.points.z))[-1]
    tried = settings.shape == "spline" and max(map(len, solved.shape.knots)) < most
    return not tried and _is_saturated(solved)


def _spline(observed: Observed, choices: tuple[int, ...]) -> Solved:
    z, best = observed.points.z, None
    for knots in choices:
        shape = Shape.tensor(z, knots) if len(z) == 2 else Shape.additive(np.eye(len(z)), z, knots)
        try:
            solved = observed.solve(shape)
        except EstimationError:
            if best is None:
                raise
            break
        if best and (solved.aic > best.aic - 2 or solved.is_cliff):
            break
        best = solved
        if not _is_saturated(best):
            break
    assert best
    return best


def _is_saturated(solved: Solved) -> bool:
    """Whether its sharpest bend is in use, along a direction with room for more knots."""
    shape, z = solved.shape, solved.observed.points.z
    free = solved.effects.effective_df if solved.effects else []
    return any(
        own[column] > _SATURATED and len(shape.knots[m]) < len(np.unique(shape.lines[m] @ z))
        for smooth, own in zip(shape.smooths, free, strict=False)
        for m, column in zip(smooth.directions, smooth.roughest, strict=True)
    )
