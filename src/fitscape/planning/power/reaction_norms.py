"""The power to find variation in plasticity."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import chdtrc, stdtrit

from fitscape.engine.cohorts import Cohorts, Norms
from fitscape.engine.environments import grouped, parsimonious, pooled
from fitscape.models.boundary import mixture_p
from fitscape.planning.power.study import Figures, Study, figures_of, fingerprint, keywords_of
from fitscape.simulate.norms import Protocol, check_variances, reaction_norms
from fitscape.tables.errors import ConvergenceError, OptionError

if TYPE_CHECKING:
    from fitscape.variation.norms.models import Pair
    from fitscape.variation.norms.result import ReactionNorms

_RULES = {f"{rule}_{size}": (rule, size) for rule in ("similar", "consecutive") for size in (5, 10)}
_CHOICES = ("homogeneous", "similar_5", "similar_10")
_MOST_ENVIRONMENTS = 200


def by_name() -> Study:
    methods = (
        "Records were simulated as by Ramakers et al. (2020), and fitted by REML with random "
        "intercepts and with random slopes too. For the verdict each environment had its own "
        "residual variance and random intercept, and the likelihood ratio was referred to an equal "
        "mixture of chi-squares (Stram and Lee 1994)."
    )
    main = ("slope_variance", "slope_variance: homogeneous")
    return Study("reaction_norms", keywords_of(reaction_norms), _prepare, methods, main=main)


def _prepare(**keywords: Any) -> "partial[dict[str, Figures]]":
    protocol = Protocol(**keywords)
    if protocol.environments > _MOST_ENVIRONMENTS:
        raise OptionError(f"power takes at most {_MOST_ENVIRONMENTS} environments.")
    return partial(_replicate, protocol)


def _tests(small: Norms, large: Norms) -> tuple[float, float]:
    """By the mixture of chi-squares, and by the paper's on 1 df."""
    statistic = 2 * (large.loglik - small.loglik)
    if np.isnan(statistic):
        raise ConvergenceError("The fit did not converge.")
    return mixture_p(max(statistic, 0), 2), float(chdtrc(1, max(statistic, 0)))


def _replicate(protocol: Protocol, rng: np.random.Generator) -> dict[str, Figures]:
    x, _, first, y = protocol.draw(rng)
    cohorts, truth = Cohorts.of(x, first, y), protocol.slope_variance
    sizes = np.convolve(cohorts.n, np.ones(protocol.records)).astype(np.intp)
    small, large = cohorts.fit(pooled(x, sizes), periods=True)
    p, margin = _tests(small, large)[0], float(stdtrit(len(x) - 2, 0.975)) * large.slope_error
    found = {
        "slope_variance": Figures(large.slope_variance, truth, *cohorts.interval(large), p),
        "slope": Figures(large.slope, protocol.slope, large.slope - margin, large.slope + margin),
    }
    groups = {"homogeneous": np.zeros(len(x), np.intp)}
    groups |= {name: grouped(rule, x, size) for name, (rule, size) in _RULES.items()}
    pairs = {k: cohorts.fit(own, periods=protocol.period_variance > 0) for k, own in groups.items()}
    for name, pair in pairs.items():
        mixture, plain = _tests(*pair)
        found[f"slope_variance: {name}"] = Figures(pair[1].slope_variance, truth, p_value=mixture)
        found[f"chi-square test: {name}"] = Figures(truth=truth, p_value=plain)
    loglik, df = np.transpose([fit[:2] for name in _CHOICES for fit in pairs[name]])
    chosen = parsimonious(2 * (df - loglik), df, 2)
    names = (f"{name}_{kind}" for name in _CHOICES for kind in ("intercepts", "slopes"))
    return found | {f"chosen: {name}": Figures(float(k == chosen)) for k, name in enumerate(names)}


def from_result(result: "ReactionNorms") -> Study:
    found = result._found
    pair, fit = found.pairs[found.verdict], found.pairs[found.verdict].slopes
    if np.isnan(found.tests["slope"].p_value):
        raise OptionError("This design cannot test for variation in slopes, so it has no power.")
    along = fit.model.groupings[0].effects.columns[1]
    shift = np.array([[1, along.mean()], [0, 1]])
    (own, both), (_, slopes) = shift @ fit.random.covariance(0) @ shift.T
    correlation = both / np.sqrt(own * slopes) if own * slopes > 0 else 0.0
    defaults = {
        "individual_variance": float(own),
        "slope_variance": float(slopes),
        # A correlation of 1 or -1 is where the estimate stopped, and no guide to the truth.
        "slope_correlation": float(correlation) if abs(correlation) < 0.999 else 0.0,
    }
    methods = (
        "New values of the trait were drawn for the observed records, from the fitted model with "
        "these variances of individuals, whose intercepts are at the mean environment. Each was "
        "refitted with and without random slopes, and tested as the data were."
    )
    codes = (grouping.labels.codes for grouping in fit.model.groupings)
    data = fingerprint(fit.model.formula, fit.y, fit.model.fixed.columns, *codes)
    prepare = partial(_Refit.of, pair, np.linalg.inv(shift))
    notes = [
        "The fit was Bayesian, but these studies start from its model's REML estimates, not its "
        "posterior means, and are analysed by REML."
    ] * bool(found.posteriors)
    effects = ["slope_variance"]
    return Study(
        "reaction_norms", defaults, prepare, methods, notes=notes, data=data, effects=effects
    )


@dataclass(frozen=True, eq=False)
class _Refit:
    pair: "Pair"
    root: Any
    truth: float

    @staticmethod
    def of(pair: "Pair", shift: Any, **keywords: float) -> "_Refit":
        check_variances(**keywords)
        own, slopes, r = keywords.values()
        root = np.sqrt([[own], [slopes]]) * [[1, 0], [r, np.sqrt(1 - r**2)]]
        return _Refit(pair, shift @ root, slopes)

    def __call__(self, rng: np.random.Generator) -> dict[str, Figures]:
        from fitscape.models.mixed.parameters import Parameters

        effects = self.pair.slopes.random.draw(rng)
        effects[0] = self.root @ rng.standard_normal(effects[0].shape)
        y = self.pair.slopes.distribution(effects).draw(rng)
        pair = type(self.pair)(*(fit.refit(y) for fit in self.pair))
        figures = figures_of(Parameters(pair.slopes).variances.estimates, 2, self.truth)
        return {"slope_variance": figures._replace(p_value=pair.test().p_value)}
