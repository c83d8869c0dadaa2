"""A posterior in words and tables."""

import numpy as np

from fitscape.display.account import Account, Grid, Row, beside, figure, interval
from fitscape.display.tidy import MOST_ROWS
from fitscape.engine.likelihood.families import LEAST_RESIDUAL
from fitscape.engine.sampling.chains import WARM_UP
from fitscape.engine.sampling.summaries import LEAST_EFFECTIVE, MOST_R_HAT, Summary
from fitscape.models.bayes.posterior import Posterior, label
from fitscape.models.cautions import aliasing_notes
from fitscape.models.mixed.account import TABLES, is_residual, structure, subtitle
from fitscape.models.random.cautions import FEW_LEVELS
from fitscape.tables.wording import counted, listed, quoted, shown

_HEADERS = ("Term", "Mean", "SD", "Median", "95% HPD interval", "ESS", "R-hat")
_TABLES = {"coefficient": ("Coefficients", ""), **TABLES}
_MOST_NAMED = 5


def poor_mixing(posterior: Posterior) -> str:
    worst, chains = posterior.summaries[posterior.worst], posterior.chains
    return (
        f"The chains have not mixed after {chains.length:,} draws each, so their estimates are not "
        f"to be reported. The worst is {shown(label(posterior.worst))}, with an effective sample "
        f"of {_effective(worst):,.0f} and an R-hat of {worst.r_hat:.3f}; every parameter needs at "
        f"least {LEAST_EFFECTIVE} and at most {MOST_R_HAT}."
    )


def _effective(summary: Summary) -> float:
    return float(np.floor(min(summary.ess_bulk, summary.ess_tail)))


def cautions(posterior: Posterior) -> list[str]:
    fit, model = posterior.fit, posterior.fit.model
    notes = [f"{poor_mixing(posterior)} Raise draws, or leave it out."] * (posterior.shortfall > 1)
    notes += [*model.notes, *aliasing_notes(fit.scaled.fixed, model.fixed.names)]
    if few := {g.name: g for g in model.groupings if len(g.labels.levels) < FEW_LEVELS}:
        notes.append(
            f"With under {FEW_LEVELS} levels of {quoted(few)}, the prior decides much of the "
            "variance, and its mean is unsteady. Report the median, and try another prior."
        )
    variances = {term: s for (q, term), s in posterior.summaries.items() if q == "variance"}
    if small := [term for term, s in variances.items() if s.lower < 0.01 * s.upper]:
        notes.append(
            f"The posterior variance of {quoted(small)} reaches down to nearly zero. Every draw "
            "of a variance is positive, so an interval above zero is no evidence that it exists; "
            "the upper end says how large it could be."
        )
    # A residual can be tiny beside the other variances and still well measured, if it is free.
    lowest = np.quantile(posterior.own, 0.25, axis=(0, 1)).min()
    if not fit.scaled.on_log_scale and lowest < 2 * LEAST_RESIDUAL:
        notes.append(
            "A residual variance is in effect zero: the other terms fit its rows exactly. It is "
            "kept above a ten-millionth of the total, and DIC means nothing."
        )
    return notes + _of_given_priors(posterior, variances)


def _of_given_priors(posterior: Posterior, variances: dict[str, Summary]) -> list[str]:
    if not posterior.priors.given:
        return []
    block = posterior.parameters.blocks().get("variance")
    ends = zip(block.terms, *block.figures()[:, 2:4].T, strict=True) if block else ()
    moved = [term for term, lower, upper in ends if not lower <= variances[term].median <= upper]
    if not moved:
        return []
    return [
        f"The prior has moved the variance of {quoted(moved)} outside the 95% interval that REML "
        f"gives. A prior that you give is in the units of {shown(posterior.fit.model.response)}: "
        "check that it suits them."
    ]


def account(posterior: Posterior) -> Account:
    fit, chains, mixed = posterior.fit, posterior.chains, posterior.shortfall <= 1
    tables = []
    for quantity, (title, caption) in _TABLES.items():
        rows = [_row(term, s) for (q, term), s in posterior.summaries.items() if q == quantity]
        tables += [Grid(title, _HEADERS, rows[:MOST_ROWS], caption)] * bool(rows)
    dic, effective, error = posterior.dic
    summary = Grid(
        "Fit",
        ["DIC", "Its Monte Carlo error", "Effective parameters"],
        [Row([f"{dic:,.1f}", figure(error, 2), f"{effective:,.1f}"])],
        "DIC scores the prediction of new records of the same levels. In the tables above, ESS is "
        "the lesser of the bulk and tail effective sample sizes.",
        labels=0,
    )
    return Account(
        f"{'NOT CONVERGED: ' * (not mixed)}Bayesian model of {fit.model.response}",
        subtitle(fit.model, f"{len(chains.last)} chains of {chains.length:,} draws"),
        _findings(posterior) if mixed else [poor_mixing(posterior)],
        tables,
        methods(posterior),
        [summary],
    )


def _width(s: Summary) -> float:
    """What to round by. A few far draws can swell the SD until it would round the rest away."""
    return min(s.sd, (s.upper - s.lower) / 3, 2 * (s.median - s.lower))


def _row(term: str, s: Summary) -> Row:
    cells = [beside(s.mean, _width(s)), beside(s.sd, s.sd), beside(s.median, _width(s))]
    mixing = (
        [figure(np.nan)] * 2 if np.isnan(s.mean) else [f"{_effective(s):,.0f}", f"{s.r_hat:.3f}"]
    )
    return Row([term, *cells, interval(s.lower, s.upper, _width(s)), *mixing])


def _findings(posterior: Posterior) -> list[str]:
    def said(term: str, s: Summary) -> str:
        return f"{term} {beside(s.mean, _width(s))} ({interval(s.lower, s.upper, _width(s))})"

    response, summaries = posterior.fit.model.response, posterior.summaries.items()
    effects = [(t, s) for (q, t), s in summaries if q == "coefficient" and t != "(Intercept)"]
    clear = [said(term, s) for term, s in effects if s.lower > 0 or s.upper < 0]
    found = [f"Every coefficient's interval for {response} includes zero."] * bool(effects)
    if clear:
        named = listed(clear, most=_MOST_NAMED)
        found = [f"Effects on {response} whose 95% intervals exclude zero: {named}."]
    among = [said(t, s) for (q, t), s in summaries if q == "variance" and not is_residual(t)]
    return found + [f"Variances among levels: {listed(among, most=_MOST_NAMED)}."] * bool(among)


def methods(posterior: Posterior) -> str:
    fit, chains = posterior.fit, posterior.chains
    known = [s for s in posterior.summaries.values() if not np.isnan(s.mean)]
    said = [
        f"We fitted the model {fit.model.formula} to {counted(len(fit.y), 'complete record')}, "
        "with Gaussian errors, by Markov chain Monte Carlo.",
        *structure(fit.model),
        posterior.priors.words,
        "Variances were sampled from their marginal posterior by surrogate transitions (Liu 2001), "
        "and the other parameters from their normal distribution given each draw. We ran "
        f"{len(chains.last)} chains from dispersed starts (seed {posterior.seed}), discarded "
        f"{WARM_UP} draws of each and kept {chains.length:,}. The smallest bulk or tail effective "
        f"sample size was {min(map(_effective, known)):,.0f}, and the largest rank-normalised "
        f"split R-hat {max(s.r_hat for s in known):.3f} (Vehtari et al. 2021)"
        + (": the chains had not converged." if posterior.shortfall > 1 else "."),
        "Estimates are posterior means, with 95% highest posterior density intervals. The deviance "
        "information criterion (Spiegelhalter et al. 2002) is conditional on the random effects, "
        "as in Hadfield (2010).",
    ]
    return " ".join(said)
