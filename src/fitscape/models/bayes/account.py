"""A posterior in words and tables."""

import numpy as np

from fitscape.display.account import Account, Grid, Row, beside, figure, interval
from fitscape.display.tidy import MOST_ROWS
from fitscape.engine.sampling.chains import WARM_UP
from fitscape.engine.sampling.summaries import LEAST_EFFECTIVE, MOST_R_HAT, Summary
from fitscape.models.bayes.posterior import Posterior, label
from fitscape.models.cautions import aliasing_notes
from fitscape.models.mixed.model import Model
from fitscape.models.random.cautions import FEW_LEVELS
from fitscape.tables.wording import counted, listed, quoted, shown

_HEADERS = ("Term", "Mean", "SD", "Median", "95% HPD interval", "ESS", "R-hat")
_TABLES = (
    ("coefficient", "Coefficients", ""),
    ("variance", "Variances", "A name alone is an intercept, and name:term a slope."),
    ("correlation", "Correlations", "Between the effects of one level."),
    ("log_residual", "Log of the residual variance", ""),
)
_MOST_NAMED = 5
_PINNED = 1e-5  # of the variance that the fixed effects leave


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
    if not fit.scaled.on_log_scale and np.median(posterior.own, axis=(0, 1)).min() < _PINNED:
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
    model = fit.model
    levels = {g.name: f"{len(g.labels.levels):,} levels of {g.name}" for g in model.groupings}
    parts = [model.formula, f"Gaussian, {len(chains.last)} chains of {chains.length:,} draws"]
    parts += [listed([counted(len(fit.y), "row"), *levels.values()])]
    parts += [f"from {model.origin.name}"] if model.origin else []
    tables = []
    for quantity, title, caption in _TABLES:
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
        "; ".join(parts),
        _findings(posterior) if mixed else [poor_mixing(posterior)],
        tables,
        methods(posterior),
        [summary],
    )


def _row(term: str, s: Summary) -> Row:
    cells = [beside(value, s.sd) for value in (s.mean, s.sd, s.median)]
    mixing = (
        [figure(np.nan)] * 2 if np.isnan(s.mean) else [f"{_effective(s):,.0f}", f"{s.r_hat:.3f}"]
    )
    return Row([term, *cells, interval(s.lower, s.upper, s.sd), *mixing])


def _findings(posterior: Posterior) -> list[str]:
    def said(term: str, s: Summary) -> str:
        return f"{term} {beside(s.mean, s.sd)} ({interval(s.lower, s.upper, s.sd)})"

    response, summaries = posterior.fit.model.response, posterior.summaries.items()
    effects = [(t, s) for (q, t), s in summaries if q == "coefficient" and t != "(Intercept)"]
    clear = [said(term, s) for term, s in effects if s.lower > 0 or s.upper < 0]
    found = [f"Every coefficient's interval for {response} includes zero."] * bool(effects)
    if clear:
        named = listed(clear, most=_MOST_NAMED)
        found = [f"Effects on {response} whose 95% intervals exclude zero: {named}."]
    among = [
        said(t, s) for (q, t), s in summaries if q == "variance" and not t.startswith("residual")
    ]
    return found + [f"Variances among levels: {listed(among, most=_MOST_NAMED)}."] * bool(among)


def _structure(model: Model) -> list[str]:
    said = ["Random effects were normal, in the notation of Bates et al. (2015)."]
    said *= bool(model.groupings)
    if related := dict.fromkeys(g.name for g in model.groupings if g.related):
        said.append(f"The effects of {listed(related)} covaried as their relationship matrix.")
    if model.residual_groups:
        said.append(f"Each level of {model.extras.residual} had its own residual variance.")
    elif model.residual:
        said.append(f"The log of the residual variance was linear in {model.extras.residual}.")
    return said


def methods(posterior: Posterior) -> str:
    fit, chains = posterior.fit, posterior.chains
    known = [s for s in posterior.summaries.values() if not np.isnan(s.mean)]
    said = [
        f"We fitted the model {fit.model.formula} to {counted(len(fit.y), 'complete record')}, "
        "with Gaussian errors, by Markov chain Monte Carlo.",
        *_structure(fit.model),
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
