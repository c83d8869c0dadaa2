"""Which models of an experiment can be compared, and which are special cases of others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fitscape.engine.response import recursion as r
from fitscape.engine.response.series import BETA, Q
from fitscape.experiments.fit import Fit
from fitscape.experiments.result import ResponseModel
from fitscape.models.comparison.nesting import Nested
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.wording import shown


def aligned(named: Mapping[str, ResponseModel]) -> tuple[dict[str, ResponseModel], list[str]]:
    """The fits as they can be compared, and notes on what that took."""
    (name, first), *others = ((name, result._fit) for name, result in named.items())
    for other, fit in others:
        a, b = (own.experiment.on(None).series.data[: BETA + 1] for own in (first, fit))
        if a.shape != b.shape or not np.allclose(a, b) or not _same_units(first, fit):
            raise DataError(
                f"{shown(name)} and {shown(other)} were fitted to different data, or read them "
                "differently, so their likelihoods cannot be compared. Fit both to one table."
            )
    results, notes = dict(named), []
    fits = [result._fit for result in named.values()]
    if len({fit.allows_drift for fit in fits if not fit.model.is_random}) > 1:
        raise OptionError(
            "Some of the fits allow for drift and some do not. Give all the same intervals."
        )
    if any(fit.allows_drift and not fit.model.is_random for fit in fits):
        results = {name: result.with_drift for name, result in named.items()}
        notes.append(
            "Replicate lines drift apart, so each model was refitted with drift of the means. For "
            "the paper's ranking, fit them with intervals='deterministic'."
        )
    if len({round(result.scale_bonus, 6) for result in results.values()}) > 1:
        results = {name: _without_bonus(result) for name, result in results.items()}
        notes.append(
            "Converting summaries to another scale adds to the log-likelihood whatever the "
            "trait's distribution. That bonus was taken off."
        )
    return results, notes


def _same_units(a: Fit, b: Fit) -> bool:
    return bool(np.isclose(a.experiment.on(None).unit / b.experiment.on(None).unit, 1))


def _without_bonus(result: ResponseModel) -> ResponseModel:
    notes = tuple(note for note in result.notes if not note.startswith("Converting summaries"))
    return replace(result, notes=notes, _found=replace(result._fit, handicap=result.scale_bonus))


def nested(smaller: ResponseModel, larger: ResponseModel) -> Nested | None:
    """The small model's parameters must be possible in the large one, and mean the same there."""
    small, large = smaller._fit, larger._fit
    a, b = small.model, large.model
    kinds = [(m.scale, m.power, m.needs_laplace, m.has_bulmer) for m in (a, b)]
    if kinds[0] != kinds[1] or not set(small.free) <= set(large.free) or a.signed > b.signed:
        return None
    if not np.allclose(small.problem.series.data[Q], large.problem.series.data[Q]):
        return None
    x = large.problem.x_of(small.p)
    if not np.allclose(large.problem.p_of(x)[: r.THETA], small.p[: r.THETA]):
        return None
    if not np.isclose(large.problem.at(x).loglik, small.peaks[0].loglik, rtol=0, atol=1e-5):
        return None
    extra = [j for j in large.free if j not in small.free]
    if r.THETA in extra and not small.p[[r.KG, r.KC, r.S]].any():
        return None  # theta has no meaning under the null, so no chi-square holds
    on_bound = (small.p[extra] == large.problem.bounds[:, extra]).any(axis=0)
    return Nested(len(extra), int(on_bound.sum()))
