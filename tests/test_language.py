"""Expressions, conditions and formula terms."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fitscape as fs
from fitscape.models.expressions import as_numbers, read
from fitscape.models.terms import Terms, expand
from fitscape.tables.frames import from_frame

NAN = np.nan
TABLE = from_frame(
    pd.DataFrame(
        {
            "k": [1, 2, 3, 4],
            "wing.length": [1.0, NAN, 4.0, 8.0],
            "mass (g)": [2.0, 2.0, 3.0, 3.0],
            "a b": [1, 1, 1, 1],
            "a_b": [2, 2, 2, 2],
            "C": [5, 6, 7, 8],
            "6Methyl": [0, 1, 0, 1],
            "sex": ["f", "m", None, "f"],
            "date": ["2020-05-01", "2020-06-01", "2021-01-01", "2019-01-01"],
        }
    )
)


def value(text):
    return as_numbers(TABLE, read(TABLE, text)).numbers


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I(k^2)", [1, 4, 9, 16]),
        ("-k**2", [-1, -4, -9, -16]),
        ("2^-k * 16", [8, 4, 2, 1]),
        ("2^k^2 / 2", [1, 8, 256, 32768]),
        ("k - 1 - 1", [-1, 0, 1, 2]),
        ("k %% 2 + 1e1", [11, 10, 11, 10]),
        ("log2(wing.length)", [0, NAN, 2, 3]),
        ("mass (g)", [2, 2, 3, 3]),
        ("`mass (g)` * `a b` * a_b", [4, 4, 6, 6]),
        ("C + 6Methyl", [5, 7, 7, 9]),
        ("WING_LENGTH", [1, NAN, 4, 8]),
        ("k > 1 & sex == 'f'", [0, 0, NAN, 1]),
        ("k == 3 or sex != 'f'", [0, 1, 1, 0]),
        ("not k > 2 and TRUE", [1, 1, 0, 0]),
        ("1 < k <= 3", [0, 1, 1, 0]),
        ("k %in% c(1, 4)", [1, 0, 0, 1]),
        ("sex not in ['m']", [1, 0, NAN, 1]),
        ("sex == ‘F’", [1, 0, NAN, 1]),
        ("k == '2'", [0, 1, 0, 0]),
        ("6Methyl == 'yes'", [0, 1, 0, 1]),
        ("date < '2020-05-15'", [1, 0, 0, 1]),
        ("!is.na(sex) & !missing(wing.length)", [1, 0, 0, 1]),
        ("ifelse(k == 2, 0, wing.length)", [1, 0, 4, 8]),
    ],
)
def test_values(text, expected):
    assert_allclose(value(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("__import__('os').system('true')", "out of place"),
        ("eval('1')", "no function 'eval'"),
        ("k.__class__", "no column"),
        ("(lambda: 1)()", "out of place"),
        ("lg(k)", "Did you mean 'log'"),
        ("log(k, 2)", "takes 1 value"),
        ("k = 2", "write =="),
        ("k == 1 | 2", "each side of"),
        ("log(k", "ends too early"),
        ("sex == m", "put it in quotes"),
        ("sex == 'male'", "never occurs.*'f' and 'm'"),
        ("sex < 'm'", "only for dates"),
        ("sex + 1", "'sex', row 3.* not a number"),
        ("mass (kg)", r"Did you mean 'mass \(g\)'"),
        ("(" * 60 + "k" + ")" * 60, "nested more than"),
        ("+".join("k" * 300), "limit of 500"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(fs.FitscapeError, match=message):
        value(text)


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_a_threshold_holds_in_single_precision(dtype):
    table = from_frame(pd.DataFrame({"x": [0.1, 0.7, 0.9]}, dtype=dtype))
    for text in ("x <= 0.7 & x >= 0.1", "0.1 <= x < 0.9", "x in [0.1, 0.7]"):
        assert as_numbers(table, read(table, text)).numbers.tolist() == [1, 1, 0]


PIECES = [
    "k",
    "sex",
    "'f'",
    "2",
    "log",
    "C",
    "bs",
    "df",
    "c",
    *"()[],+-*/^:<=!&|",
    "==",
    " in ",
    " ",
]


@settings(derandomize=True, deadline=None, max_examples=1000, database=None)
@given(st.lists(st.sampled_from(PIECES), min_size=1, max_size=9).map("".join))
def test_any_text_has_a_value_or_a_message(text):
    for compute in (
        value,
        lambda t: Terms(TABLE, expand(read(TABLE, t))).design(np.array([0, 1, 3])).columns.T,
    ):
        try:
            assert len(compute(text)) in (3, 4)
        except fs.FitscapeError as error:
            assert str(error).endswith((".", "?"))  # noqa: PT017


K = np.arange(1.0, 5)
SIGNS = {"+": (5, np.add), "-": (5, np.subtract), "*": (6, np.multiply), "/": (6, np.divide)}
SIGNS["^"] = (9, np.power)


def combined(left, sign, right, gap):
    """Text, how tightly it binds, and its value. Brackets stand only where R needs them."""
    binding, function = SIGNS[sign]
    needs = left[1] < binding + (sign == "^"), right[1] < binding + (sign != "^")
    a, b = (
        f"({own[0]})" if need else own[0] for own, need in zip((left, right), needs, strict=True)
    )
    with np.errstate(all="ignore"):
        return f"{a}{gap}{sign}{gap}{b}", binding, function(left[2], right[2])


ARITHMETIC = st.recursive(
    st.sampled_from([("k", 10, K), ("`a b`", 10, K**0), ("C", 10, K + 4), (".5", 10, K**0 / 2)]),
    lambda inner: (
        st.builds(combined, inner, st.sampled_from(list(SIGNS)), inner, st.sampled_from(["", " "]))
        | inner.map(lambda e: (f"-{e[0]}" if e[1] >= 8 else f"-({e[0]})", 8, -e[2]))
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=150, database=None)
@given(ARITHMETIC)
def test_operators_bind_as_in_r(expression):
    text, _, expected = expression
    known = np.isfinite(expected)
    assert_allclose(value(text)[known], expected[known], rtol=1e-12)


def crossed(left, sign, right):
    """Text and its set of terms, by the algebra of Wilkinson and Rogers."""
    a, b = left[1], right[1]
    products = {one | other for one in a for other in b}
    nested = a | {frozenset().union(*a) | other for other in b}
    terms = {"+": a | b, ":": products, "*": a | b | products, "/": nested}[sign]
    return f"({left[0]} {sign} {right[0]})", terms


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(
    st.recursive(
        st.sampled_from(["k", "sex", "log(k)", "a_b"]).map(lambda x: (x, {frozenset([x])})),
        lambda inner: st.builds(crossed, inner, st.sampled_from("+:*/"), inner),
        max_leaves=6,
    )
)
def test_any_formula_expands_to_its_terms(formula):
    found = Terms(TABLE, expand(read(TABLE, formula[0]))).terms
    assert {frozenset(factor.source for factor in term) for term in found} == formula[1]
    assert len(found) == len(formula[1])


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("site", "site[south] site[west]"),
        ("site * day", "site[south] site[west] day site[south]:day site[west]:day"),
        ("site:day", "site[north]:day site[south]:day site[west]:day"),
        ("site / day", "site[south] site[west] site[north]:day site[south]:day site[west]:day"),
        ("size * day - day:size + size", "size day"),
        ("poly(day, 2)", "poly(day,2)[1] poly(day,2)[2]"),
    ],
)
def test_terms_are_coded_as_in_r(plants, formula, names):
    table = from_frame(plants)
    design = Terms(table, expand(read(table, formula))).design(np.arange(90))
    assert [name.replace(" ", "") for name in design.names[1:]] == names.split()
    if "site[west]:day" in design.names:
        assert_allclose(design.columns[-1], plants["day"] * (plants["site"] == "west"))


@pytest.mark.parametrize(
    ("covariate", "message"),
    [
        ("line", r"C\(line\).*I\(line\)"),
        ("(1 | line)", "random effect"),
        ("moisture^2", r"wrap it in I\(\)"),
        ("moisture - day", r"write I\(moisture - day\)"),
        ("C(day)", "too many for a factor"),
        ("bs(day, df=2)", "df no less than degree"),
    ],
)
def test_ambiguous_covariates(plants, covariate, message):
    with pytest.raises(fs.FitscapeError, match=message):
        fs.gradients(plants, "seeds", "size", covariates=covariate)


def test_a_stray_word_does_not_make_a_covariate_a_factor(plants):
    plants["moisture"] = plants["moisture"].round().astype(object).mask(plants.index == 4, "wet")
    with pytest.raises(fs.DataError, match=r"'moisture', row 6.*'wet'"):
        fs.gradients(plants, "seeds", "size", covariates="moisture")
