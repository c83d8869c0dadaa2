"""Whether a model can be fitted to an experiment, and the search for its peaks."""

from collections.abc import Sequence

import numpy as np

from fitscape._arrays import Floats
from fitscape.engine.response import laplace
from fitscape.engine.response.model import TRANSFORMS, Model
from fitscape.engine.response.problem import Peak, Problem
from fitscape.engine.response.search import search
from fitscape.experiments.experiment import Experiment
from fitscape.experiments.moments import Transform
from fitscape.tables.errors import ConvergenceError, OptionError


def transform_of(model: Model) -> Transform | None:
    return Transform(model.scale, model.power or 1.0) if model.scale in TRANSFORMS else None


def unsuitable(experiment: Experiment, model: Model) -> str:
    """Why the trait cannot be put on the model's scale, if it cannot."""
    transform = transform_of(model)
    if not (transform or model.needs_positive_means) or not (at := experiment.outside(transform)):
        return ""
    need = "a proportion, strictly between 0 and 1" if model.scale == "logit" else "above zero"
    what = f"The {model.scale} scale" if transform or not model.mutation_scale else "mutation_scale"
    return f"{what} needs a trait that is {need}, and it is not in {at}."


def peaks_of(problem: Problem, starts: Sequence[Floats] = (), *, rounds: int = 2) -> list[Peak]:
    filtered = problem.filtered
    peaks = search(filtered, starts, rounds=rounds)
    if peaks and problem is not filtered:
        peaks = [peak for peak in [problem.climb(peaks[0].p)] if np.isfinite(peak.loglik)]
        if not peaks or problem.unclimbed(x := problem.x_of(peaks[0].p), problem.at(x)) > 0.05:
            raise ConvergenceError(
                "Laplace's method found no peak: drift could take all of the variance, or the "
                "peak is on a kink. Set variance_drifts to False (--steady-variance)."
            )
    if not peaks:
        raise ConvergenceError(
            "The model predicts a variance that is zero or overflows, wherever the search went. "
            "Check the values in fixed, which are in the units of the model's scale."
        )
    return peaks


def check_size(experiment: Experiment, model: Model) -> None:
    L, T = experiment.seen.shape
    if model.shared_environment and L > 30:
        raise OptionError(f"shared_environment takes at most 30 lines, not {L}. Leave it out.")
    if model.needs_laplace and (
        T > laplace.MOST_GENERATIONS or L * T > laplace.MOST_CELLS or experiment.breeders.min() < 2
    ):
        raise OptionError(
            f"Drift of the variance takes at most {laplace.MOST_GENERATIONS} generations and "
            f"{laplace.MOST_CELLS:,} in all lines, each with 2 breeders or more. Set "
            "variance_drifts to False (--steady-variance)."
        )
