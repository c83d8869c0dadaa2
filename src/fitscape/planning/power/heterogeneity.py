"""Power to show that groups differ in their level of fitness, and in the shape of selection."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fitscape import simulate
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.response import Distribution
from fitscape.models.sample import Request
from fitscape.planning.power.simulated import from_simulator
from fitscape.planning.power.study import (
    Figures,
    Replicate,
    Study,
    fingerprint,
    keywords_of,
    named,
    number,
)
from fitscape.selection.heterogeneity.analysis import heterogeneity
from fitscape.selection.heterogeneity.differences import Differences, differences
from fitscape.selection.heterogeneity.models import ByMixed
from fitscape.selection.heterogeneity.optimum import moving_optimum
from fitscape.selection.heterogeneity.result import Heterogeneity
from fitscape.selection.heterogeneity.setting import Setting
from fitscape.tables.errors import OptionError

_TESTS = "The tests of level and of shape were the score tests of fitscape.heterogeneity."
_SPREADS = ("level_sd", "slope_sd", "curvature_sd")


def by_name() -> Study:
    return from_simulator(
        simulate.heterogeneity,
        _analyse,
        f"{_TESTS} The optimum's mean, SD and width (Chevin et al. 2015) were estimated where "
        "fitness clearly curved downwards. Gaussian fitness is cut off at zero, which the truth "
        "ignores.",
    )


def _analyse(table: pd.DataFrame, design: Mapping[str, Any]) -> dict[str, Figures]:
    """Without the cross-validation and the other models, which take ten times as long."""
    usual = keywords_of(heterogeneity)
    request = Request.of(None, None, "fitness", traits="trait", by="group")
    sizes = usual["df"], usual["degree"], usual["windows"]
    setting = Setting.of(table, request, design["family"], sizes)
    plan, fitter = setting.rows.plan, setting.fitter
    fits = {k: fitter.fit(plan.models()[k]) for k in (plan.pooled, plan.level, "quadratic")}
    figures = _tests(setting.differences(fits), design["level_sd"], design["optimum_sd"])
    if optimum := moving_optimum(fitter, plan, fits, []):
        truth = [design["optimum"], design["optimum_sd"], design["width"]]
        figures |= named("optimum", optimum.names, optimum.estimates, truth)
    return figures


def _tests(found: Differences, level: float, shape: float) -> dict[str, Figures]:
    """Groups whose shapes differ have different levels too."""
    return {
        "shape": Figures(truth=np.nan if shape else 0, p_value=found.shape.p_value),
        "level": Figures(truth=np.nan if level or shape else 0, p_value=found.level.p_value),
    }


def from_result(result: Heterogeneity) -> Study:
    found = result._found
    rows, plan = found.rows, found.rows.plan
    pooled, level = found.fits[plan.pooled], found.fits[plan.level]
    fitted = found.varying or level
    if not (
        isinstance(pooled, ByMixed) and isinstance(level, ByMixed) and isinstance(fitted, ByMixed)
    ):
        raise OptionError(
            "power cannot simulate heterogeneity with a life history. Give it "
            f"result.fits['{plan.varying}'], for the power of that model's variances."
        )
    z = (plan.x - plan.x.mean(axis=1, keepdims=True)) / plan.x.std(axis=1, ddof=1, keepdims=True)
    columns = np.vstack([np.ones(z.shape[1]), z, (z**2 - 1) / 2])
    kinds = np.repeat([0, 1, 2], [1, len(z), len(z)])
    # The groups' fitted departures, summed up as variances of level, slope and curvature.
    departures = fitted.effects.roots[0].T @ fitted.layout.groupings[0].effects.columns
    variances = (np.linalg.lstsq(columns.T, departures.T)[0] ** 2).sum(axis=1)
    sds = np.sqrt(np.bincount(kinds, variances) / np.bincount(kinds)).round(12)
    common = fitted.coefficients @ fitted.layout.X + fitted.added(slice(None), slice(1, None))
    spread, codes, groups = fitted.fit.spread(None), rows.group.codes, len(rows.group.levels)

    def prepare(**given: float) -> Replicate:
        chosen = np.array([number(keyword, given[keyword], least=0) for keyword in _SPREADS])

        def replicate(rng: np.random.Generator) -> dict[str, Figures]:
            effects = chosen[kinds, None] * rng.standard_normal((len(kinds), groups))
            eta = common + np.einsum("kn,kn->n", columns, effects[:, codes])
            W = Distribution(rows.family, eta, spread=spread).draw(rng)
            fits = (
                replace(own, fit=Fit.of(own.fit.scaled, W, restricted=False, nodes=1))
                for own in (pooled, level)
            )
            return _tests(differences(replace(rows, W=W), *fits), chosen[0], chosen[1:].max())

        return replicate

    return Study(
        "heterogeneity",
        dict(zip(_SPREADS, sds.tolist(), strict=True)),
        prepare,
        f"Each had the traits and covariates of the {len(codes):,} individuals that were measured, "
        f"in their {groups:,} groups. On the scale of the link, each group departed from the "
        "fitted common curve by a normal level, slope and curvature, drawn afresh, for traits in "
        f"SDs. {_TESTS}",
        data=fingerprint(plan.x, rows.W, codes, level.layout.X, rows.family, list(rows.random)),
        effects=_SPREADS,
    )
