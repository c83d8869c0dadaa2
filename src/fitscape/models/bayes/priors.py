"""Priors for variances: from the user's words and units to the engine's, and back into words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from fitscape._arrays import Floats
from fitscape.display.account import figure
from fitscape.engine.sampling.space import TREND_SD, MatrixPrior
from fitscape.models.mixed.fit import Fit
from fitscape.tables.errors import OptionError
from fitscape.tables.options import one_of, positive
from fitscape.tables.wording import listed, quoted, shown

Prior = str | Mapping[str, Mapping[str, Any]] | None
PAPER, RESIDUAL = "ramakers", "residual"
_KEYS = ("V", "nu", "alpha.V", "alpha.mu")
_DEFAULT_DF = 2
_EXAMPLE = '{"female": {"V": 1, "nu": 1, "alpha.V": 625}, "residual": {"V": 1, "nu": 0.002}}'


@dataclass(frozen=True, eq=False)
class Priors:
    blocks: list[MatrixPrior]
    """In the order of the engine's parameters."""
    words: str
    """For the methods."""
    given: bool

    @staticmethod
    def of(prior: Prior, fit: Fit) -> "Priors":
        model, trend = fit.model, fit.scaled.on_log_scale
        variances = np.eye(1 if trend else len(fit.point.own)) * fit.unit
        terms = [
            (g.name, T, g.term.correlated)
            for g, T in zip(model.groupings, fit.random.weights, strict=True)
        ] + [(RESIDUAL, variances, False)]
        if any(g.name == RESIDUAL for g in model.groupings):
            raise OptionError(
                f"The name {RESIDUAL!r} is taken by a variance. Rename that grouping."
            )
        _check(prior, [name for name, _, _ in terms])

        blocks, said, by_default = [], {}, {}
        for t, (name, T, correlated) in enumerate(terms):
            d = len(T) if correlated else 1
            own = prior.get(name) if isinstance(prior, Mapping) else None
            if prior == PAPER:
                is_residual = t == len(model.groupings)
                own = {"V": 1, "nu": 0.002} if is_residual else {"V": 1, "nu": d, "alpha.V": 625}
            if own is None:
                nu, N = _DEFAULT_DF + d - 1, np.sqrt(_DEFAULT_DF) * np.eye(d)
                blocks += [MatrixPrior(N, nu, True)] * (len(T) // d)
                by_default[name] = d
            else:
                blocks += _given(name, own, T, d)
                values = (f"{key} = {_written(own[key])}" for key in _KEYS if key in own)
                said[f"{name} ({', '.join(values)})"] = True

        words = ["Coefficients had flat priors."]
        if said:
            source = " were those of Ramakers et al. (2020), and" * (prior == PAPER)
            words.append(
                f"Priors for variances{source} were inverse Wishart, with parameter expansion "
                f"where alpha.V is given, in the notation of Hadfield (2010): "
                f"{listed(said, most=len(said))}."
            )
        if by_default:
            words.append(_default_words(by_default, fit))
        if trend:
            words.append(
                "The residual's prior was for its geometric mean variance, and each standardised "
                f"trend in its log had a normal prior with mean 0 and SD {TREND_SD:g}."
            )
        return Priors(blocks, " ".join(words), bool(said))


def _default_words(widths: Mapping[str, int], fit: Fit) -> str:
    words = (
        f"The standard deviations for {listed(widths, most=len(widths))} had half-t priors with "
        f"{_DEFAULT_DF} degrees of freedom and scale {figure(fit.unit)}, the root mean square of "
        f"what the fixed effects leave of {fit.model.response}"
    )
    if any(g.effects.names != ("(Intercept)",) for g in fit.model.groupings if g.name in widths):
        words += "; random slopes were for covariates scaled to a mean square of 1"
    if max(widths.values()) > 1:
        words += (
            " and, within a correlated term, made orthogonal to the effects before them. "
            "Correlations had marginally uniform priors"
        )
    return f"{words} (Huang and Wand 2013)."


def _check(prior: object, names: list[str]) -> None:
    if prior is None or (isinstance(prior, str) and prior == PAPER):
        return
    if isinstance(prior, Mapping) and {"R", "G"} & {*prior} - {*names}:
        raise OptionError(
            "prior names its terms, where MCMCglmm has R and G1, G2 and so on. Give a dictionary "
            f"with any of {quoted(dict.fromkeys(names))} as keys, such as {_EXAMPLE}."
        )
    if not isinstance(prior, Mapping) or not all(isinstance(p, Mapping) for p in prior.values()):
        raise OptionError(f"prior takes {PAPER!r}, or a dictionary such as {_EXAMPLE}.")
    for name, own in prior.items():
        one_of("Each name in prior", name, list(dict.fromkeys(names)))
        for key in own:
            one_of(f"Each key of the prior for {shown(name)}", key, _KEYS)
        if not {"V", "nu"} <= set(own):
            raise OptionError(f"The prior for {shown(name)} needs both V and nu, as in {_EXAMPLE}.")


def _given(name: str, own: Mapping[str, Any], T: Floats, d: int) -> list[MatrixPrior]:
    """T takes the engine's effects to the user's, which covary in blocks of d."""
    what, expanded = f"in the prior for {shown(name)}", "alpha.V" in own
    nu = positive(f"nu {what}", own["nu"])
    if nu <= d - 1:
        raise OptionError(
            f"nu {what} must be above {d - 1}, since the prior of {d} correlated effects is "
            "otherwise improper."
        )
    if np.any(np.asarray(own.get("alpha.mu", 0), object) != 0):
        raise OptionError(f"alpha.mu {what} can only be 0. Leave it out.")
    scale = nu * _matrix(f"V {what}", own["V"], len(T), diagonal=expanded or d == 1)
    if expanded:
        scale = scale * _matrix(f"alpha.V {what}", own["alpha.V"], len(T), diagonal=True)
    N = np.linalg.solve(T, np.linalg.cholesky(scale)).astype(np.float64)
    return [MatrixPrior(N[j : j + d, j : j + d], nu, expanded) for j in range(0, len(T), d)]


def _matrix(what: str, value: Any, d: int, *, diagonal: bool) -> Floats:
    forms = f", {d} of them, or a {'diagonal' if diagonal else 'covariance'} matrix of that size"
    refusal = OptionError(f"{what} must be a positive number{forms * (d > 1)}, not {shown(value)}.")
    try:
        M = np.asarray(value, np.float64)
        M = np.diag(np.broadcast_to(M, d)) if M.ndim < 2 else M
    except (TypeError, ValueError):
        raise refusal from None
    if M.shape != (d, d) or not np.isfinite(M).all():
        raise refusal
    shaped = np.allclose(M, np.diag(M.diagonal()) if diagonal else M.T, atol=0)
    if not shaped or np.linalg.eigvalsh(M)[0] <= 0:
        raise refusal
    return M


def _written(value: Any) -> str:
    array = np.asarray(value, np.float64)
    return f"{array:g}" if not array.ndim else f"[{', '.join(map(_written, array))}]"
