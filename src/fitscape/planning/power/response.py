"""The power of a selection experiment, for choosing its lines, size and duration."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtr

from fitscape.engine.response import recursion as r
from fitscape.engine.response.model import FREES, Model
from fitscape.experiments.experiment import Experiment, Reading
from fitscape.experiments.fit import Fit
from fitscape.experiments.realised import headline, realised
from fitscape.planning.power.study import Figures, Study, fingerprint, keywords_of
from fitscape.simulate.lines import Protocol, response
from fitscape.tables.errors import OptionError

if TYPE_CHECKING:
    from fitscape.experiments.result import ResponseModel

_METHODS = (
    "Lines under truncation selection were simulated as by Le Rouzic et al. (2011), and fitted "
    "with the mechanisms whose parameters were given. Profile intervals and likelihood-ratio tests "
    "allowed for drift of each line's mean."
)


def by_name() -> Study:
    return Study("response", keywords_of(response), _prepare, _METHODS)


def from_result(result: "ResponseModel") -> Study:
    """A new experiment like the fitted one, with its estimates as the truth."""
    fit, experiment = result._fit.basis, result._fit.experiment
    model = fit.model
    unusual = model.form[[r.SCALE, r.MUTATION, r.TREND, r.SQUARED]].any()
    if unusual or "ridge" in fit.curvature.status.values():
        raise OptionError(
            "power needs a mechanistic model of the variances themselves, with none of its "
            "variants and no parameter on a ridge. Fit a simpler one, or give 'response' by name."
        )
    ways = experiment.ways
    size = max(round(float(experiment.sizes[experiment.seen].mean())), 4)
    others = [j for j in (*fit.free, *model.held) if j > r.E1]
    defaults = keywords_of(response) | {
        "lines": int(np.count_nonzero(ways)),
        "controls": int((ways == 0).sum()),
        "directions": "up" if ways.min() >= 0 else "down" if ways.max() <= 0 else "both",
        "generations": int(experiment.lengths.max()),
        "individuals": size,
        "selected": float(np.clip(round(experiment.typical_breeders), 2, size - 1) / size),
        "mean": float(fit.values[r.MU1]),
        "additive_variance": float(fit.values[r.A1]),
        "residual_variance": float(fit.values[r.E1]),
        "parameters": {model.names[j]: float(min(fit.values[j], 1e300)) for j in others},
        "method": "summaries",
        "bulmer": model.has_bulmer,
        "shared_environment": bool(model.shared_environment),
    }
    data, effects = fingerprint(fit.problem.series.data), ["additive_variance", "parameters"]
    return Study("response", defaults, _prepare, _METHODS, data=data, effects=effects)


def _prepare(**keywords: Any) -> "partial[dict[str, Figures]]":
    protocol = Protocol(**keywords)
    truth = protocol.model
    given = {r.VME if j == r.VGE else j for j in truth.held}
    mechanisms = [name for name, places in FREES.items() if given.intersection(places)]
    model = Model(
        (*mechanisms, *truth.mechanisms),
        free_disequilibrium=r.D1 in given,
        shared_environment=protocol.shared_environment,
    )
    return partial(_replicate, protocol, model)


def _replicate(protocol: Protocol, model: Model, rng: np.random.Generator) -> dict[str, Figures]:
    experiment = Experiment.of(protocol.draw(rng), {}, Reading(1, None, False, "unselected", None))
    fit, truth, found = Fit.of(experiment, model, True), protocol.model.held, {}
    for j, value in zip(fit.free, fit.basis.determined[: fit.df], strict=True):
        if j in (r.DRIFT, r.LOCI):  # these can be infinite, and then 0 says that nothing acts
            high, low = 1 / np.array(fit.interval(j))
            found[f"1 / {model.names[j]}"] = Figures(
                fit.basis.p[j], 1 / truth[j], low, high, fit.p_value(j)
            )
        elif j not in (r.MU1, r.E1):
            figures = value, truth.get(j, 0), *fit.interval(j), fit.p_value(j)
            found[model.names[j]] = Figures(*figures)
    table = realised(experiment, fit.basis.values[r.VME], True)
    h2, error = table.loc[headline(table)].to_numpy()[:2]
    null = np.nan if protocol.additive_variance else 0.0
    return {"realised_heritability": Figures(h2, null, p_value=2 * ndtr(-abs(h2) / error))} | found
