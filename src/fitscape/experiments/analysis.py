"""fs.response_model: from the user's request to the result."""

from collections.abc import Mapping

from fitscape.engine.response.model import Model
from fitscape.experiments.experiment import Experiment, Reading
from fitscape.experiments.fit import Fit
from fitscape.experiments.founders import refuse_several_bases
from fitscape.experiments.projection import MOST_AHEAD
from fitscape.experiments.result import ResponseModel
from fitscape.tables.options import Names, as_names, one_of, whole


def response_model(
    data: object,
    mechanisms: Names | None = None,
    *,
    trend: str | None = None,
    scale: str = "original",
    fixed: Mapping[str, float] | None = None,
    intervals: str = "drift",
    breeders: float | str | None = None,
    project: int = 0,
    power: float | None = None,
    distance: str = "absolute",
    free_disequilibrium: bool = False,
    mutation_scale: str | None = None,
    signed: bool = False,
    shared_environment: bool = False,
    variance_drifts: bool = True,
    ddof: int = 1,
    shared_founders: bool = False,
    unmeasured: str = "unselected",
    where: str | None = None,
    **columns: str | None,
) -> ResponseModel:
    """Fit one model of genetic architecture to a selection experiment (Le Rouzic et al. 2011).

    Parameters
    ----------
    data
        A path or a table, of summaries (line, generation, mean, variance, n, selected_mean, and
        optionally selected_variance and n_selected) or of individuals (line, generation,
        phenotype, selected).
    columns
        Other names for those columns, as in `mean="wing"`. `individual` names a column by which
        founders that several lines share are counted once.
    mechanisms
        Any of "drift", "mutation", "bulmer", "loci", "epistasis", "genetic_canalization",
        "environmental_canalization", "natural_selection", "conditional", "free_optimum",
        "macro_environment" and "random_drift". With none, the variances are constant.
    trend
        A description of the variances: "linear", "exponential", "lag1", "lag2" or "lag3".
    scale, power
        "original", "log", "evolvability", "heritability", "logit", or "power" with its exponent.
    fixed
        Values for parameters, such as {"Ne": 10}, in the units of the scale.
    intervals
        "drift" allows for the drift of each line's mean. "deterministic" is the paper's way.
    breeders
        Their effective number, if not the number selected; or "measured", as in the paper.
    project
        The number of future generations to show.
    distance
        "absolute" or "squared": how canalization depends on the distance from the optimum.
    free_disequilibrium
        Estimate the founders' linkage disequilibrium, d1.
    mutation_scale
        Mutational variance is "absolute", or in proportion to the squared "mean", or to the
        "phenotypic" or "environmental" variance. By default it follows the scale.
    signed
        Let a trend's lags have negative weights.
    shared_environment
        Give each generation one environmental shift, common to lines that were reared together.
    variance_drifts
        Whether "random_drift" moves the additive variance as well as the mean.
    ddof
        0 if the variances of summaries have the divisor n.
    shared_founders
        Count identical summaries of the first generation once.
    unmeasured
        Whether a generation with no measurements was "unselected", or "selected" like the rest.
    where
        A condition on rows, such as "generation <= 20".
    """
    names = tuple(dict.fromkeys(as_names("mechanisms", mechanisms)))
    variants = (power, distance, free_disequilibrium, mutation_scale, signed, shared_environment)
    held = dict(fixed) if isinstance(fixed, Mapping) else {} if fixed is None else fixed
    model = Model(names, trend, scale, held, *variants, variance_drifts)
    drifts, ahead = allows_drift(intervals), whole("project", project, 0, MOST_AHEAD)
    reading = Reading(ddof, breeders, shared_founders, unmeasured, where)
    experiment = Experiment.of(data, columns, reading)
    # That mechanism gives each line's founders a shift of their own.
    if "macro_environment" not in names or shared_environment:
        refuse_several_bases(experiment)
    fit = Fit.of(experiment, model, drifts and not model.is_random)
    return ResponseModel.of(fit, ahead)


def allows_drift(intervals: str) -> bool:
    return one_of("intervals", intervals, ("drift", "deterministic")) == "drift"
