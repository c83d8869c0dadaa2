"""A limiting model in words: which stages are at a bound, and in which groups."""

from itertools import combinations

import numpy as np

from fitscape._arrays import Floats, Mask
from fitscape.models.aster.parameters import Parameters
from fitscape.models.life.stage import Stage
from fitscape.models.random.groupings import crossed
from fitscape.tables.labels import Labels
from fitscape.tables.wording import counted, listed, quoted, shown

_MOST_SAID = 12


def limit_notes(parameters: Parameters) -> list[str]:
    fit, limit = parameters.fit, parameters.fit.best.limit
    if limit is None:
        return []
    low, high = (fit.pooled.spread_out(side.astype(float)) > 0 for side in (limit.low, limit.high))
    said = []
    for j, stage in enumerate(parameters.life.stages):
        for own, other, top in ((low[j], high[j], False), (high[j], low[j], True)):
            if (held := own & ~other).any():
                said.append(f"{_extreme(stage, top)} {_who(parameters, held, ~own)}")
    said[_MOST_SAID:] = [f"and {len(said) - _MOST_SAID} more"] * (len(said) > _MOST_SAID)
    kept = fit.pooled.design.basis.kept
    names = quoted(np.array(fit.structure.names)[kept][~np.isfinite(parameters.beta[kept])])
    if not said:
        return [f"No estimate exists for {names}: no row that would tell reached that stage."]
    return [
        f"No finite estimate exists for {names}, because {'; '.join(said)}. This is the limiting "
        "model, in which those outcomes are certain. Its likelihood, means and other estimates "
        "hold, and a mean at its bound has a one-sided interval. To test such a term, use compare."
    ]


def _extreme(stage: Stage, top: bool) -> str:
    if stage.is_yes_or_no:
        return f"{'all' if top else 'none'} that reached {shown(stage.name)} passed it"
    return f"{shown(stage.name)} was {stage.least} for all that reached it"


def _who(parameters: Parameters, held: Mask, others: Mask) -> str:
    """The simplest description that takes in the `held` rows and none of the `others`."""
    model, rows = parameters.model, counted(held.sum(), "row")
    if not others.any():
        return "in the whole table"
    factors = {name: _as_labels(values) for name, values in model.covariates.items()}
    names = [name for name, labels in factors.items() if labels][:12]
    for chosen in (c for count in (1, 2, 3) for c in combinations(names, count)):
        cells = crossed([labels for name in chosen if (labels := factors[name])])
        if not np.intersect1d(cells.codes[held], cells.codes[others]).size:
            levels = quoted(cells.take(held).levels, last="or")
            return f"where {':'.join(chosen)} is {levels} ({rows})"
    for name, x in model.covariates.items():
        if not isinstance(x, Labels) and x[held].min() > x[others].max():
            return f"where {name} is {x[held].min():g} or more ({rows})"
        if not isinstance(x, Labels) and x[held].max() < x[others].min():
            return f"where {name} is {x[held].max():g} or less ({rows})"
    return f"in {rows} ({listed(model.rows[held], most=5)})"


def _as_labels(values: Floats | Labels) -> Labels | None:
    if isinstance(values, Labels):
        return values
    distinct, codes = np.unique(values, return_inverse=True)
    return Labels(codes, tuple(f"{x:g}" for x in distinct)) if len(distinct) <= 5 else None
