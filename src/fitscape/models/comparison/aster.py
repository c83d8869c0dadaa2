"""Which aster models can be compared, and which are special cases of others."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from fitscape.engine.least_squares import triangle
from fitscape.engine.lives.recession import split
from fitscape.models.aster.fit import Fit
from fitscape.models.aster.model import Structure
from fitscape.models.aster.result import Aster
from fitscape.models.comparison.nesting import Nested, check_same_rows, random_zeros, spans
from fitscape.models.life.stage import Stage
from fitscape.tables.errors import DataError, OptionError
from fitscape.tables.wording import shown


def aligned(named: Mapping[str, Aster]) -> tuple[dict[str, Aster], list[str]]:
    (name, first), *others = named.items()
    for other, result in others:
        both, a, b = f"{shown(name)} and {shown(other)}", first._fit, result._fit
        check_same_rows(both, first._parameters.model.rows, result._parameters.model.rows)
        stages = dict(zip(result.life.names, b.y, strict=True))
        same = len(a.y) == len(b.y) and all(
            np.array_equal(y, stages.get(stage, ()))
            for stage, y in zip(first.life.names, a.y, strict=True)
        )
        if not same:
            raise DataError(
                f"{both} have different stages or values, so their likelihoods cannot be compared. "
                "Fit both to the same columns, under the same names."
            )
        if set(first.sds.index) != set(result.sds.index):
            raise OptionError(
                f"{both} cannot be compared: the likelihood of a normal stage is a density, and "
                "that of a count a probability. Judge them by their residuals."
            )
    return dict(named), []


def nested(smaller: Aster, larger: Aster) -> Nested | None:
    small, large = smaller._fit.structure, larger._fit.structure
    if (small.life.names, small.life.parents) != (large.life.names, large.life.parents):
        return None
    pairs = list(zip(small.life.stages, large.life.stages, strict=True))
    zeros = random_zeros(small.groupings, large.groupings)
    if zeros is None or not all(_family_within(*pair) for pair in pairs):
        return None
    # With only an intercept for each stage, the two kinds of model are one.
    plain = not (small.parts or small.groupings) and small.offset is None
    if small.conditional != large.conditional and not (plain and smaller._fit.rank == len(pairs)):
        return None
    if not np.array_equal(small.lives.root, large.lives.root) or not _effects_within(small, large):
        return None
    zeros += sum(a.spread != b.spread for a, b in pairs)
    return Nested(larger._fit.df - smaller._fit.df - _lost(smaller._fit, larger._fit), zeros)


def _family_within(small: Stage, large: Stage) -> bool:
    if not large.is_estimated:
        return not small.is_estimated and small.distribution() == large.distribution()
    is_poisson = small.family.endswith("poisson") and large.spread == "size"
    return small.least == large.least and (small.spread == large.spread or is_poisson)


def _effects_within(small: Structure, large: Structure) -> bool:
    """Each column is a loading times a covariate, so the covariates' QR can stand for the rows."""
    J, n = small.lives.y.shape
    offsets = [np.zeros((J, n)) if s.offset is None else s.offset for s in (small, large)]
    moved = offsets[0] - offsets[1]
    parts = [part.columns for structure in (small, large) for part in structure.parts]
    shifted = np.flatnonzero(moved.any(axis=1))
    R = triangle(np.concatenate([np.ones((1, n)), *parts, moved[shifted]]).T).T
    constant, rest, designs = R[0], iter(R[1:]), []
    for structure in (small, large):
        columns = [np.kron(loading, constant) for loading in structure.intercepts.values()]
        columns += [np.kron(p.loading, next(rest)) for p in structure.parts for _ in p.names]
        designs.append(np.array(columns))
    offset = np.zeros((J, len(R)))
    offset[shifted] = R[len(R) - len(shifted) :]
    return spans(designs[1], np.vstack([designs[0], offset.ravel()]))


def _lost(small: Fit, large: Fit) -> int:
    """Of the added coefficients, those that act only where the smaller model is already certain.

    The test is conditional on that model's limit (Geyer 2009), in which they can gain nothing.
    """
    if (limit := small.best.limit) is None:
        return 0
    low, high = (
        np.ascontiguousarray(small.pooled.spread_out(side.astype(float))[:, large.pooled.first] > 0)
        for side in (limit.low, limit.high)
    )
    problem = replace(large.best.peak.problem, tree=large.best.tree)
    return int(split(problem, low, high)[1].shape[1] - limit.null.shape[1])
