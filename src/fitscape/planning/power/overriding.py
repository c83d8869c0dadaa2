"""A fitted mixed or aster model, with other values for its coefficients and variances."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fitscape._arrays import Floats
from fitscape.models.random.effects import RandomEffects
from fitscape.models.random.variances import Variances
from fitscape.planning.power.study import fingerprint
from fitscape.tables.errors import OptionError
from fitscape.tables.wording import quoted, shown

TURNING = (
    "A coefficient that was changed turned about its column's mean, so that the intercept moved "
    "with it unless it too was given."
)


def finite(names: Sequence[str], values: Floats) -> dict[str, float]:
    return {k: float(v) for k, v in zip(names, values, strict=True) if np.isfinite(v)}


def change_of(
    names: Sequence[str], fitted: Floats, wanted: Mapping[str, float], means: Floats
) -> Floats:
    """In each coefficient. `means` (coefficients, stages) are those of its column.

    The intercepts make up for the rest, or a new slope on a trait far from zero would also send
    the mean to nothing or to infinity.
    """
    change = np.array(
        [wanted[k] - b if k in wanted else 0 for k, b in zip(names, fitted, strict=True)]
    )
    is_intercept = np.array([name.endswith("(Intercept)") for name in names], bool)
    free = is_intercept & (change == 0)
    change[free] = np.linalg.lstsq(means[free].T, -(change * ~is_intercept) @ means)[0]
    return change


def fitted_variances(variances: Variances | None) -> dict[str, dict[str, float]]:
    """The keywords `variances` and `correlations`, if the model has any."""
    if variances is None:
        return {}
    if names := variances.unidentified_names:
        raise OptionError(
            f"This design cannot tell the variances of {quoted(names)} apart, so it has no power "
            "for them. Give power a fit without one of those terms."
        )
    found = {
        block.quantity + "s": finite(block.terms, np.nan_to_num(block.estimates.value))
        for block in variances.blocks()
    }
    return {keyword: found[keyword] for keyword in ("variances", "correlations") if found[keyword]}


@dataclass(frozen=True, eq=False)
class Chosen(RandomEffects):
    """Draws its effects with other covariances."""

    given: list[Floats]

    @cached_property
    def roots(self) -> list[Floats]:
        return self.given

    @staticmethod
    def of(fitted: Variances, wanted: Mapping[str, Mapping[str, float]]) -> "Chosen":
        random, variances = fitted.random, wanted.get("variances", {})
        if negative := [name for name, value in variances.items() if value < 0]:
            raise OptionError(f"The variance of {quoted(negative)} cannot be below 0.")
        roots: list[Floats] = []
        for t, grouping in enumerate(random.groupings):
            if grouping.tied_to is not None:
                roots.append(roots[grouping.tied_to])
                continue
            sds, R = np.zeros(d := len(grouping.effects.names)), np.eye(d)
            for e in (entry for entry in fitted.entries if entry.term == t):
                if e.i == e.j:
                    sds[e.i] = np.sqrt(variances[e.name])
                else:
                    R[e.i, e.j] = R[e.j, e.i] = wanted["correlations"][e.name]
            used = np.ix_(sds > 0, sds > 0)
            if np.abs(R).max() > 1 or np.linalg.eigvalsh(R[used]).min(initial=0) < -1e-8:
                raise OptionError(
                    f"The effects of {shown(grouping.name)} cannot have these correlations. "
                    "Choose weaker ones, from -1 to 1."
                )
            # The symmetric root exists at a correlation of 1 too, and is the same on any machine.
            (values, axes), root = np.linalg.eigh(R[used]), np.zeros((d, d))
            root[used] = (axes * np.sqrt(np.maximum(values, 0))) @ axes.T
            roots.append(sds[:, None] * root)
        return Chosen(random.groupings, random.weights, random.optimum, roots)


def truths(
    names: Sequence[str],
    beta: Floats,
    fitted: Variances | None,
    wanted: Mapping[str, Mapping[str, float]],
) -> dict[str, float]:
    truth = {f"coefficient[{name}]": b for name, b in finite(names, beta).items()}
    variances, entries = wanted.get("variances", {}), fitted.entries if fitted else []
    truth |= {f"variance[{name}]": value for name, value in variances.items()}
    varies = {(e.term, e.i) for e in entries if e.i == e.j and variances.get(e.name)}
    for e in entries:
        if e.i != e.j and {(e.term, e.i), (e.term, e.j)} <= varies:
            truth[f"correlation[{e.name}]"] = wanted["correlations"][e.name]
    return truth


def cautions(defaults: Mapping[str, Any]) -> list[str]:
    stuck = [name for name, r in defaults.get("correlations", {}).items() if abs(r) > 0.999]
    return [
        f"The fit put the correlation {quoted(stuck)} at 1 or -1, which is where its search "
        "stopped and no guide to the truth. Unless correlations was given, it was simulated so."
    ] * bool(stuck)


def main_terms(names: Sequence[str], fitted: Variances | None) -> list[str]:
    """The slopes, and the variances of the random terms."""
    slopes = [f"coefficient[{name}]" for name in names if not name.endswith("(Intercept)")]
    entries = fitted.entries if fitted else []
    return slopes + [f"variance[{e.name}]" for e in entries if e.term is not None and e.i == e.j]


def of_groupings(variances: Variances | None) -> str:
    """Their fingerprint."""
    return fingerprint(
        *(
            part
            for g in (variances.random.groupings if variances else ())
            for part in (g.labels.codes, g.effects.columns, g.related and g.related.root)
        )
    )
