"""fs.compare: which fits can be compared, and the tests between them."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from scipy.special import chdtrc

from fitscape._arrays import Floats
from fitscape.engine.replicates import DEFAULT_SEED, MOST_REPLICATES, Runner
from fitscape.models.boundary import mixture_p, ratio
from fitscape.models.comparison.nesting import Nested
from fitscape.models.comparison.result import Comparison, Test
from fitscape.models.fitted import Fitted, Refittable
from fitscape.tables.errors import OptionError
from fitscape.tables.options import whole
from fitscape.tables.wording import quoted, shown

_REPLICATES = 999


def compare(
    *fits: Fitted | Mapping[str, Fitted],
    replicates: int | None = None,
    seed: int = DEFAULT_SEED,
    n_jobs: int | None = None,
) -> Comparison:
    """Rank fits by AIC, and test each against the largest of the others that is nested in it.

    Parameters
    ----------
    fits
        Two or more fits to the same rows, or one dictionary of them by name.
    replicates
        Test by a parametric bootstrap of this many replicates. By default that is done only where
        several variances are tested at once, which no formula covers; 0 then gives a
        conservative bound instead.
    seed, n_jobs
        For the bootstrap.
    """
    named, runner = _named(fits), Runner(seed, n_jobs)
    if replicates is not None and replicates != 0:
        whole("replicates", replicates, 19, MOST_REPLICATES)
    kind = _kind(named)
    aligned, notes = kind.aligned(named)
    named = dict(sorted(aligned.items(), key=lambda item: item[1].df))

    tests = {}
    for name, large in named.items():
        for other, small in reversed(named.items()):
            if small.df < large.df and (nested := kind.nested(small, large)):
                tests[name] = likelihood_ratio(
                    other, aligned[other]._fit, aligned[name]._fit, nested, replicates, runner
                )
                break
    if not tests:
        notes.append("No fit was recognised as a special case of another, so there is no test.")
    for name, test in tests.items():
        if test.failures:
            notes.append(
                f"In testing {shown(name)}, {test.failures:,} refits failed and were left out."
            )
    if lost := [
        name for name, t in tests.items() if named[name].loglik < named[t.against].loglik - 1e-3
    ]:
        notes.append(
            f"{quoted(lost)} fits worse than a special case of it, so it is at a lesser peak."
        )
    first = next(iter(named.values()))
    shared = [note for note in first.notes if all(note in fit.notes for fit in named.values())]
    own = [
        f"{name}: {note}" for name, fit in named.items() for note in fit.notes if note not in shared
    ]
    origin = first._origin.joined(fit._origin for fit in named.values())
    return Comparison(first.n, (*shared, *notes, *own), origin, named, tests, seed)


def _named(given: tuple[Fitted | Mapping[str, Fitted], ...]) -> dict[str, Fitted]:
    if len(given) == 1 and isinstance(given[0], Mapping):
        named: dict[str, object] = {str(name): fit for name, fit in given[0].items()}
        if len(named) < len(given[0]):
            raise OptionError("Two of the fits have names that read alike. Give each its own.")
    else:
        named = {f"model {k + 1}": fit for k, fit in enumerate(given)}
    if any(type(fit).__name__ == "Bayes" for fit in named.values()):
        raise OptionError(
            "compare needs likelihood fits. To rank Bayesian fits to the same rows, see each one's "
            ".dic (lower is better) and .dic_error; or fit them without method='bayes'."
        )
    fits = {name: fit for name, fit in named.items() if isinstance(fit, Fitted)}
    if len(fits) < max(len(named), 2):
        raise OptionError(
            "compare takes two or more results of mixed or of aster or of response_model, or one "
            "dictionary of them."
        )
    return fits


def _kind(named: dict[str, Fitted]) -> Any:
    """The module that knows these fits. That for mixed models loads Numba, so it waits."""
    kinds = {type(fit).__name__.lower() for fit in named.values()}
    if "surface" in kinds:
        raise OptionError("A surface compares its own shapes by AIC. Print it, or see its fits.")
    if kinds == {"responsemodel"}:  # of a higher layer, so the fit names its module
        return import_module(next(iter(named.values()))._compared_by)  # type: ignore[attr-defined]
    if "responsemodel" in kinds:
        raise OptionError("A response model can only be compared with others. Give one kind.")
    if len(kinds) > 1:
        raise OptionError("A mixed model and an aster model cannot be compared. Give one kind.")
    return import_module(f"fitscape.models.comparison.{kinds.pop()}")


def likelihood_ratio(
    against: str,
    small: Refittable,
    large: Refittable,
    nested: Nested,
    replicates: int | None,
    runner: Runner,
) -> Test:
    statistic, df = ratio(small.loglik, large.loglik), nested.df
    zeros = min(nested.zeros, df)  # a variance that the design hides is not tested
    if replicates or (zeros > 1 and replicates is None):
        return _by_bootstrap(
            Test(against, statistic, df, 1, ""), small, large, replicates or _REPLICATES, runner
        )
    if not zeros:
        return Test(
            against, statistic, df, float(chdtrc(df, statistic)) if df else 1.0, "chi-square"
        )
    p = mixture_p(statistic, df)
    return Test(against, statistic, df, p, "mixture" if zeros == 1 else "bound")


def _by_bootstrap(
    test: Test, small: Refittable, large: Refittable, replicates: int, runner: Runner
) -> Test:
    def replicate(_: range, rng: np.random.Generator) -> dict[str, Floats]:
        y = small.draw(rng)
        return {"ratio": np.array([ratio(small.refit(y).loglik, large.refit(y).loglik)])}

    ratios = runner.run(replicate, replicates, {"ratio": 1}, label="Refits")["ratio"]
    done = int(np.isfinite(ratios).sum())
    p = (
        (1 + int((ratios >= test.statistic).sum())) / (1 + done)
        if 2 * done > replicates
        else np.nan
    )
    return replace(
        test, p_value=p, null="bootstrap", replicates=replicates, failures=replicates - done
    )
