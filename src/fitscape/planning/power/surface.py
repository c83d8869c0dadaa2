"""Power to find a fitness surface's gradients and its peak."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape._arrays import Floats
from fitscape.engine.replicates import MOST_VALUES
from fitscape.engine.surfaces.links import Lifetime
from fitscape.models.mixed.response import Distribution
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import Figures, Replicate, Study, fingerprint, named, number
from fitscape.selection.population import Target
from fitscape.selection.regression import Pairs
from fitscape.selection.surface.analysis import surface
from fitscape.selection.surface.by_mixed import ByMixed
from fitscape.selection.surface.choosing import solve
from fitscape.selection.surface.gradients import Asked, find
from fitscape.selection.surface.part import Part
from fitscape.selection.surface.result import Surface
from fitscape.tables.errors import OptionError
from fitscape.tables.options import whole

_ANALYSIS = (
    "Gradients were the average derivatives of the fitted surface (Morrissey and Sakrejda 2013). "
    "The power of clear_peak is the share of studies that found a clear peak among the data, "
    "which is always judged at 5%."
)


def by_name() -> Study:
    return from_simulator(
        simulate.surface,
        _analyse,
        f"A surface was fitted with the true family. {_ANALYSIS} Gaussian fitness is cut off at "
        "zero, which its true gradients ignore.",
        ranks={"peaks": (0, 1, 2), "heights": (0, 1), "traits": (0, 1)},
        choices={"shape": ("spline", "quadratic", "linear")},
    )


def _analyse(table: pd.DataFrame, design: Mapping[str, Any]) -> dict[str, Figures]:
    traits, truth = list(table.columns[:-1]), table.attrs["truth"]
    fit = surface(table, "fitness", traits, design["shape"], family=design["family"], n_jobs=1)
    pairs = Pairs.of(len(traits))
    gradients = np.append(truth["beta"], np.array(truth["gamma"])[pairs.i, pairs.j])
    return _figures(fit._first, gradients, is_flat=not np.any(design["heights"]))


def _figures(part: Part, truth: Floats, *, is_flat: bool) -> dict[str, Figures]:
    """`truth` is beta followed by gamma."""
    traits = part.population.traits
    figures: dict[str, Figures] = {}
    found = find(part, Asked("average", "full", 0, "sd", part.settings.runner))
    # Peaks that balance leave only rounding, which must count as no effect.
    truths = dict(zip(("beta", "gamma"), np.split(truth.round(14), [len(traits)]), strict=True))
    for name, block in found.blocks(traits, None).items():
        figures |= named(name, block.terms, block.estimates, truths[name])
    if part.settings.shape != "linear":
        clear = any(t.kind == "peak" and t.is_clear for t in part.turnings)
        figures["clear_peak"] = Figures(truth=0 if is_flat else np.nan, p_value=1.0 - clear)
    return figures


def from_result(result: Surface) -> Study:
    part = _checked(result)
    solved, population, points = part.solved, part.population, part.observed.points
    settings = replace(part.settings, runner=replace(part.settings.runner, n_jobs=1))
    fitted, (k, n) = solved.estimate, points.z.shape
    columns, link = fitted.shape.columns(points.z), fitted.link
    # A Gaussian surface is simulated by random signs on each row's own residual.
    noise = np.abs(solved.draw(np.random.default_rng(0)) - solved.fitted)
    spread = solved.fit.spread(None) if isinstance(solved, ByMixed) else 0.0

    def prepare(individuals: int, strength: float) -> Replicate:
        count = whole("individuals", individuals, 4, MOST_VALUES // len(columns))
        times, first = number("strength", strength), len(fitted.parameters) - len(fitted.c)
        parameters = np.append(fitted.parameters[:first], times * fitted.c)
        level = np.full(n, (1 - times) * (fitted.c @ columns).mean())
        true = replace(fitted, parameters=parameters, random=level)
        # As a population the rows have the SD whose divisor is n.
        eta, unit = true.eta(points, columns, level), np.sqrt(1 - 1 / n)
        with np.errstate(all="ignore"):
            values = true.gradients(points, points.derivatives(true.shape), jacobian=False)[0]
        if not np.isfinite(values).all():
            raise OptionError("So strong a surface has no finite mean fitness. Lower strength.")
        truth = values[1:] * np.where(np.arange(len(values) - 1) < k, unit, unit**2)
        # Along a trait with few values beta is a secant's slope, and not this derivative.
        truth[:k][part.guessed & bool(times)] = np.nan

        def replicate(rng: np.random.Generator) -> dict[str, Figures]:
            rows = rng.integers(n, size=count)
            own = replace(part.observed, population=population.take(rows))
            if isinstance(link, Lifetime):
                assert own.population.lives
                root = own.population.lives.root
                y = link.tree.draw(link.tree.at(eta[:, rows], root).theta, root, rng)
            elif link.family == "gaussian":
                y = eta[0, rows] + noise[rows] * rng.choice([-1, 1], count)
            else:
                y = Distribution(link.family, eta[0, rows], spread=spread).draw(rng)
            own = own.with_response(y)
            Target(own.population).check_traits()
            Target(own.population).check_fitness()
            return _figures(Part(solve(own, settings), settings), truth, is_flat=not times)

        return replicate

    return Study(
        "surface",
        {"individuals": n, "strength": 1.0},
        prepare,
        f"Each drew its individuals' traits and covariates, with replacement, from the {n:,} that "
        "were measured, and their fitness from the fitted surface, with its relief on the scale of "
        f"the link multiplied by strength. A {result.shape} surface was then fitted afresh. "
        f"{_ANALYSIS}",
        data=fingerprint(
            *(population.x, population.W, population.covariates),
            *(result.shape, result.family, settings.knots),
        ),
        effects=["strength"],
    )


def _checked(result: Surface) -> Part:
    if len(result._parts) > 1:
        raise OptionError("power takes the surface of one group. Give it result.groups[name].")
    if result.shape == "pursuit":
        raise OptionError(
            "Pursuit needs a bootstrap for its errors, which is too slow to repeat in every "
            "simulated study. Give power a spline or a quadratic surface."
        )
    if result._first.observed.random:
        raise OptionError(
            "A surface's gradients are those of the random levels that were seen, so new levels "
            "have no true gradient. Give power a result of mixed or aster with the same terms."
        )
    return result._first
