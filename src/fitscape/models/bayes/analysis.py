"""From a REML fit to its posterior."""

from fitscape.engine.likelihood.families import Gaussian
from fitscape.engine.replicates import MOST_VALUES, Runner
from fitscape.engine.sampling.chains import Sampler
from fitscape.engine.sampling.space import Space
from fitscape.models.bayes.account import poor_mixing
from fitscape.models.bayes.posterior import Posterior
from fitscape.models.bayes.priors import Prior, Priors
from fitscape.models.bayes.result import Bayes
from fitscape.models.mixed.fit import Fit
from fitscape.models.mixed.parameters import Parameters
from fitscape.tables.errors import ConvergenceError, EstimationError
from fitscape.tables.options import whole
from fitscape.tables.wording import quoted

FIRST_DRAWS, MOST_DRAWS = 1000, 16_000
"""Of each chain, unless the user says how many."""
CHAINS, MOST_CHAINS = 4, 64
MOST_VARIANCES = 200
_FAR_SHORT = 3  # beyond what twice the draws would mend


def sampled(
    fit: Fit, *, prior: Prior, chains: int | None, draws: int | None, runner: Runner
) -> Bayes:
    """`fit` is Gaussian, by REML. Without `draws`, chains go on until they have mixed."""
    observations, parameters = fit.point.problem.observations, Parameters(fit)
    assert isinstance(observations, Gaussian)
    assert fit.restricted
    chains = whole("chains", CHAINS if chains is None else chains, 2, MOST_CHAINS)
    if (count := len(fit.point.parameters)) > MOST_VARIANCES:
        raise EstimationError(
            f"A Bayesian fit takes at most {MOST_VARIANCES} variances and covariances, not "
            f"{count:,}. Use fewer residual groups or random effects, or the method 'reml'."
        )
    width = count + len(fit.beta) + 2
    if draws is not None:
        draws = whole("draws", draws, 100, MOST_VALUES // (10 * chains * width))
    priors = Priors.of(prior, fit)
    _check_identified(parameters)

    space = Space(priors.blocks, observations)
    sampler = Sampler.about(fit.point, space, fit.random.weights, runner)
    found = sampler.run(chains, draws or FIRST_DRAWS, None)
    posterior = Posterior(parameters, priors, found, runner.seed)
    while draws is None and posterior.shortfall > 1:
        if found.length >= MOST_DRAWS:
            raise ConvergenceError(
                f"{poor_mixing(posterior)} Simplify the random terms, or give a firmer prior. To "
                "run longer, or to see these chains, set draws."
            )
        sampler = sampler.in_parts() if posterior.shortfall > _FAR_SHORT else sampler
        found = sampler.run(chains, found.length, found)
        posterior = Posterior(parameters, priors, found, runner.seed)
    return Bayes.of(posterior)


def _check_identified(parameters: Parameters) -> None:
    if unknown := parameters.variances.unidentified_names:
        others = "one another" if len(unknown) > 1 else "the fixed effects"
        raise EstimationError(
            f"The design cannot tell the variance of {quoted(unknown)} apart from {others}, so "
            "the posterior would only repeat the prior. Drop a term."
        )
