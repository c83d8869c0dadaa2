"""fs.mixed: from the user's request to the result."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, overload

from fitscape.engine.likelihood.fitting import PROPAGATION
from fitscape.engine.replicates import DEFAULT_SEED, Runner
from fitscape.models.mixed.cautions import FEW_TRIALS, trials_per_level
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.model import Model, build
from fitscape.models.mixed.parameters import Parameters
from fitscape.models.mixed.response import FAMILIES, IN_WORDS
from fitscape.models.mixed.result import Mixed
from fitscape.models.mixed.scaling import Scaled
from fitscape.tables.errors import ConvergenceError, EstimationError, OptionError
from fitscape.tables.options import one_of, whole
from fitscape.tables.wording import quoted, shown

if TYPE_CHECKING:
    from fitscape.models.bayes.priors import Prior
    from fitscape.models.bayes.result import Bayes

MOST_NODES = 200


@overload
def mixed(data: object, formula: str, *, method: Literal["bayes"], **keywords: Any) -> "Bayes": ...
@overload
def mixed(
    data: object, formula: str, *, method: Literal["reml", "ml"] | None = None, **keywords: Any
) -> Mixed: ...
def mixed(  # type: ignore[misc]  # the overloads do not repeat every keyword
    data: object,
    formula: str,
    *,
    family: str | None = None,
    residual: str | None = None,
    related: Mapping[str, object] | None = None,
    method: str | None = None,
    trials: str | None = None,
    quadrature: int | None = None,
    where: str | None = None,
    prior: "Prior" = None,
    chains: int | None = None,
    draws: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> "Mixed | Bayes":
    """Fit a linear or generalised linear mixed model; without random terms, a GLM.

    Parameters
    ----------
    data
        A path, or a pandas, Polars or Arrow table, with a row for each record.
    formula
        In lme4's syntax, such as "lay_date ~ temp + (1 + temp | female) + (1 | year)".
    family
        "gaussian", "binomial", "poisson" or "negative_binomial". By default it is chosen from the
        response, and a note says why.
    residual
        Terms for the log of a Gaussian residual variance: "C(year)" for one variance a year, or
        "temp" for a trend.
    related
        For a grouping whose levels are relatives, their pedigree, or a pandas matrix of their
        relationships with the ids as index and columns.
    method
        "reml", the default for Gaussian data; "ml"; or "bayes", for Gaussian data only.
    trials
        The column of binomial trials; or write the response as cbind(successes, failures).
    quadrature
        Nodes of adaptive quadrature for one scalar random effect; 1 is Laplace's approximation.
        By default, binomial data with few trials for each level get as many as they need;
        among relatives, expectation propagation takes their place.
    where
        A condition on rows, such as "year < 2018".
    prior
        For "bayes". By default priors are weak, and follow the scale of the data. Give MCMCglmm's
        by grouping, as in {"female": {"V": 1, "nu": 1, "alpha.V": 625}, "residual": {"V": 1,
        "nu": 0.002}}; or "ramakers", for those of Ramakers et al. (2020).
    chains, draws
        For "bayes". By default 4 chains draw 1,000 each, and go on until they have mixed.
    seed, n_jobs
        For "bayes". A seed gives the same draws on any number of cores.
    """
    if family is not None:
        one_of("family", family, FAMILIES)
    if method is not None:
        one_of("method", method, ("reml", "ml", "bayes"))
    for keyword, value in (("prior", prior), ("chains", chains), ("draws", draws)):
        if value is not None and method != "bayes":
            raise OptionError(f"{keyword} is for a Bayesian fit. Set method to 'bayes'.")
    runner = Runner(seed, n_jobs)
    for keyword, text in (("residual", residual), ("trials", trials)):
        if not isinstance(text, str | None):
            raise OptionError(f"{keyword} takes text that names columns, not {text!r}.")
    if not isinstance(related, Mapping | None):
        raise OptionError('related takes a dictionary, such as {"animal": pedigree}.')
    model = build(
        data,
        formula,
        family=family,
        residual=residual,
        related=related or {},
        trials=trials,
        where=where,
    )
    if method == "reml" and model.family != "gaussian":
        raise OptionError("REML is for the Gaussian family. Set method to 'ml', or leave it out.")
    if method == "bayes" and model.family != "gaussian":
        how = "" if family else f", which is what {shown(model.response)} looks like"
        raise OptionError(
            f"A Bayesian fit is for the Gaussian family only, not the {IN_WORDS[model.family]}"
            f"{how}. Leave method out to fit by likelihood, or set family to 'gaussian'."
        )
    _check_replication(model)
    restricted = model.family == "gaussian" and method != "ml"
    if (nodes := _nodes(model, quadrature)) == PROPAGATION:
        return Mixed.of(_among_relatives(model))
    fit = Fit.of(Scaled.of(model), model.y, restricted=restricted, nodes=nodes)
    if method != "bayes":
        return Mixed.of(fit)
    from fitscape.models.bayes.analysis import sampled

    return sampled(fit, prior=prior, chains=chains, draws=draws, runner=runner)


def allows_quadrature(model: Model) -> bool:
    one = len(model.groupings) == 1 and len(model.groupings[0].effects.names) == 1
    return one and not model.groupings[0].related and model.family in ("binomial", "poisson")


def _nodes(model: Model, quadrature: int | None) -> int | None:
    """None leaves the number to the fit."""
    if quadrature is None:
        few = (trials_per_level(model, g) < FEW_TRIALS for g in model.groupings if g.related)
        if model.family == "binomial" and any(few):
            return PROPAGATION
        binomial = allows_quadrature(model) and model.family == "binomial"
        return None if binomial and trials_per_level(model, model.groupings[0]) < FEW_TRIALS else 1
    if whole("quadrature", quadrature, 1, MOST_NODES) > 1 and not allows_quadrature(model):
        raise OptionError(
            "Quadrature needs a binomial or Poisson model with one random effect, such as "
            "(1 | nest), among unrelated levels. Leave quadrature out."
        )
    return int(quadrature)


def _among_relatives(model: Model) -> Fit:
    """Records of 0 or 1 hide their scale, so they tell no more than Gaussian ones would."""
    if model.trials.max() == 1:
        gaussian = Scaled.of(replace(model, family="gaussian"))
        with suppress(ConvergenceError):
            variances = Parameters(Fit.of(gaussian, model.y, restricted=True, nodes=1)).variances
            if variances.unidentified[-1]:
                raise EstimationError(
                    "With records of 0 or 1, this design cannot tell the variance of "
                    f"{quoted(variances.unidentified_names[:-1])} apart from chance. That happens "
                    "when recorded individuals have no recorded relatives, or when the only "
                    "relatives share a random effect. Leave a term out."
                )
    try:
        return Fit.of(Scaled.of(model), model.y, restricted=False, nodes=PROPAGATION)
    except ConvergenceError as error:
        raise ConvergenceError(
            f"{error} If relatives are as alike as genes can make them, no finite variance exists: "
            "animal_model then gives the heritability, with its interval."
        ) from None


def _check_replication(model: Model) -> None:
    if model.family != "binomial" or model.trials.max() > 1:
        return
    for grouping in model.groupings:
        if len(grouping.labels.levels) == len(model.y) and not grouping.related:
            raise EstimationError(
                f"Each level of {shown(grouping.name)} has one record of 0 or 1, and that design "
                "cannot tell its variance apart from the intercept. Leave its term out."
            )
