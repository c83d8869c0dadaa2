"""An animal model in words and tables."""

from dataclasses import replace

import numpy as np

from fitscape.display.account import Account, p_is
from fitscape.display.tidy import Block, estimates_grid, untested_grid
from fitscape.engine.joint_tests import JointTest
from fitscape.tables.wording import counted, listed
from fitscape.variation.animal.genetics import Genetics
from fitscape.variation.derived import METHOD

_MOST_SAID = 4
_TITLES = {
    "heritability": "Heritability",
    "repeatability": "Repeatability",
    "observed_heritability": "Heritability on the observed scale",
    "genetic_correlation": "Genetic correlations",
    "phenotypic_correlation": "Phenotypic correlations",
    "variance": "Variances",
    "covariance": "Covariances",
}


def account(genetics: Genetics) -> Account:
    records, blocks = genetics.fit.records, genetics.blocks
    count = len(np.unique(records.classes["additive"].codes))
    parts = [f"{records.y.shape[1]:,} records of {count:,} individuals"]
    parts.append(f"{records.related.source} of {len(records.related.levels):,}")
    parts += records.origin.said()
    names = [
        f"the liability to {t}" if k in genetics.liabilities else t
        for k, t in enumerate(genetics.traits)
    ]
    heritability = replace(blocks["heritability"], terms=names)
    tests = dict(zip(names, genetics.tests.values(), strict=True))
    said = _said(heritability, "The heritability of {}", tests)
    if pairs := blocks.get("genetic_correlation"):
        said += _said(pairs, "The genetic correlation {}", {})
    tables = [untested_grid(title, blocks[k]) for k, title in _TITLES.items() if k in blocks]
    tables.append(estimates_grid("Coefficients", [blocks["coefficient"]], term="Term"))
    title = f"Animal model of {listed(genetics.traits, most=4)}"
    return Account(title, "; ".join(parts), said, tables, methods(genetics))


def _said(block: Block, what: str, tests: dict[str, JointTest]) -> list[str]:
    said, e = [], block.estimates
    for k, term in enumerate(block.terms[:_MOST_SAID]):
        how = f"is {e.value[k]:.2f} (95% interval {e.lower[k]:.2f} to {e.upper[k]:.2f}"
        p = tests[term].p_value if term in tests else np.nan
        how += ")" if np.isnan(p) else f"; {p_is(p)})"
        said.append(
            f"{what.format(term)} {'cannot be estimated' if np.isnan(e.value[k]) else how}."
        )
    return said


def methods(genetics: Genetics) -> str:
    records = genetics.fit.records
    columns, others = records.columns, genetics.fit.names[1:-1]
    where = f", restricted to those with {columns.where}" if columns.where else ""
    said = [
        "We fitted an animal model (Henderson 1976; Kruuk 2004) of "
        f"{listed(genetics.traits, most=12)} to {records.y.shape[1]:,} records{where}, by REML. "
        "Additive genetic effects covaried as "
        f"in a {records.related.source} of {len(records.related.levels):,} individuals."
    ]
    said += [f"We left out {counted(records.dropped, 'incomplete row')}."] * bool(records.dropped)
    said += [f"The covariates were {listed(columns.covariates)}."] * bool(columns.covariates)
    said += [f"There were also random effects: {listed(others)}."] * bool(others)
    said += ["Every component had an unstructured covariance matrix."] * (len(genetics.traits) > 1)
    said.append("Heritability leaves out the variance that the covariates explain.")
    said.append(
        "Each trait's additive variance was tested on its own by the likelihood ratio, against an "
        "equal mixture of chi-squares (Self and Liang 1987)."
    )
    said.append(METHOD)
    if binary := [genetics.traits[k] for k in genetics.liabilities]:
        said.append(
            f"For {listed(binary)}, heritability and its test are instead those of the liability "
            "in a threshold model (Wright 1934) with the same effects. Its likelihood was found by "
            "expectation propagation (Minka 2001), and its interval is a profile of that."
        )
    return " ".join(said)
