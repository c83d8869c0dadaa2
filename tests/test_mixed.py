"""What fs.mixed does with each kind of formula, and with designs that cannot say what is asked."""

import numpy as np
import pandas as pd
import pytest
from helpers import pick, says
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats

import fitscape as fs
from fitscape.engine.likelihood import optimiser
from fitscape.models.mixed import scaling

SLOPES = "y ~ x + (1 + x | group)"


@pytest.fixture
def records():
    table = fs.simulate.mixed(30, 6, slope_variance=0.5, correlation=0.3, seed=3)
    return table.assign(year=np.arange(180) % 6, sex=np.where(table["group"] % 2, "f", "m"))


def test_balanced_design_gives_the_analysis_of_variance(records):
    fit = fs.mixed(records, "y ~ sex + (1 | group)")
    means = records.groupby("group").agg(y=("y", "mean"), sex=("sex", "first"))
    within = records.groupby("group")["y"].var().mean()
    between = means.groupby("sex")["y"].var().mean()
    assert_allclose(fit.variances, [between - within / 6, within], rtol=1e-4)
    exact = stats.ttest_ind(*(own for _, own in means.groupby("sex")["y"]))
    assert_allclose(pick(fit, "coefficient", "p_value")["sex[m]"], exact.pvalue, rtol=1e-3)
    ends = [pick(fit, "variance", end)["residual"] for end in ("lower", "upper")]
    assert_allclose(ends, 150 * within / stats.chi2.ppf([0.975, 0.025], 150), rtol=1e-3)


def test_no_random_terms_is_ordinary_regression(records):
    fit, line = fs.mixed(records, "y ~ x"), stats.linregress(records["x"], records["y"])
    ours = [
        pick(fit, "coefficient", column)["x"] for column in ("estimate", "std_error", "p_value")
    ]
    assert_allclose(ours, [line.slope, line.stderr, line.pvalue], rtol=1e-6)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("y ~ (x | group) + x", SLOPES),
        ("y ~ x + (x || group)", "y ~ x + (1 | group) + (0 + x | group)"),
        ("y ~ (1 | sex/group)", "y ~ 1 + (1 | sex) + (1 | sex:group)"),
        ("y ~ sex - 1 + (1 | `group`)", "y ~ 0 + sex + (1 | group)"),
        ("y ~ (x + sex)^2 - x:sex + (1 | group)", "y ~ x + sex + (1 | group)"),
        ("y ~ x + offset(year) + (1 | group)", "y - year ~ x + (1 | group)"),
    ],
)
def test_two_spellings_of_one_model(records, short, long):
    a, b = fs.mixed(records, short), fs.mixed(records, long)
    assert_allclose(
        [a.loglik, *a.coefficients, *a.variances],
        [b.loglik, *b.coefficients, *b.variances],
        atol=1e-6,
    )


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "negative_binomial"])
@pytest.mark.parametrize("bar", ["|", "||"])
@pytest.mark.parametrize("factor", [1e6, 1e-6])
def test_units_order_and_labels_change_no_conclusion(family, bar, factor):
    table = fs.simulate.mixed(25, 12, family=family, slope_variance=0.3, seed=2)
    changed = table.assign(x=table["x"] * factor, group="g" + (99 - table["group"]).astype(str))
    if family == "gaussian":
        changed["y"] *= factor
    formula = f"y ~ x + (1 + x {bar} group)"
    a, b = (
        fs.mixed(t, formula, family=family) for t in (table, changed.sample(frac=1, random_state=1))
    )
    assert a.notes == b.notes
    free = [
        t[["estimate", "lower", "upper"]].div(t["std_error"], axis=0).assign(p=t["p_value"])
        for t in (a.tidy(), b.tidy())
    ]
    assert_frame_equal(*free, rtol=1e-4, atol=1e-5)


def test_a_year_and_its_square_are_not_aliased(records):
    a, b = (
        fs.mixed(records.assign(t=records["year"] + shift), "y ~ t + I(t^2) + (t | group)")
        for shift in (0, 2000)
    )
    assert_allclose(
        [a.loglik, a.coefficients.iloc[2]], [b.loglik, b.coefficients.iloc[2]], rtol=1e-6
    )


def test_a_variance_of_zero_is_exact_and_said(records):
    records["y"] -= records.groupby("year")["y"].transform("mean")
    fit = fs.mixed(records, "y ~ (1 | group) + (1 | year)")
    assert fit.variances["year"] == 0
    assert says(fit, "variance of 'year' is estimated as exactly zero")
    assert pick(fit, "variance", "lower")["year"] == 0 < pick(fit, "variance", "upper")["year"]
    assert_allclose(fit.loglik, fs.mixed(records, "y ~ (1 | group)").loglik, atol=1e-7)
    assert (fit.modes.query("grouping == 'year'")["estimate"] == 0).all()


def test_a_correlation_of_one_is_exact_and_said():
    fit = fs.mixed(fs.simulate.mixed(20, 5, slope_variance=0.1, correlation=-1, seed=1), SLOPES)
    assert pick(fit, "correlation").tolist() == [-1]
    assert says(fit, "exactly -1")
    assert (
        pick(fit, "correlation", "lower").iloc[0]
        == -1
        < pick(fit, "correlation", "upper").iloc[0]
        <= 1
    )


def test_counts_that_are_not_overdispersed(rng):
    table = pd.DataFrame({"y": rng.binomial(4, 0.3, 200), "x": rng.normal(size=200)})
    fit = fs.mixed(table, "y ~ x", family="negative_binomial")
    assert pick(fit, "size").iloc[0] == np.inf > pick(fit, "size", "lower").iloc[0]
    assert says(fit, "no more variable than Poisson")
    assert_allclose(fit.loglik, fs.mixed(table, "y ~ x", family="poisson").loglik)


def test_overdispersion_is_the_default_for_counts_and_noted_otherwise():
    table = fs.simulate.mixed(20, 20, family="negative_binomial", intercept=1, size=1, seed=1)
    assert fs.mixed(table, "y ~ x + (1 | group)").family == "negative_binomial"
    assert says(fs.mixed(table, "y ~ x + (1 | group)", family="poisson"), "overdispersion")


def test_aliased_columns_are_named(records):
    fit = fs.mixed(records, "y ~ x + year + I(x - 2 * year) + (1 | group)")
    assert says(fit, "'I(x - 2 * year)' can be computed from 'x' and 'year'")
    plain = fs.mixed(records, "y ~ x + year + (1 | group)")
    assert_allclose(fit.coefficients, [*plain.coefficients, np.nan])
    assert_allclose([fit.loglik, fit.df], [plain.loglik, plain.df])


@pytest.mark.parametrize("family", ["binomial", "poisson", "negative_binomial"])
@pytest.mark.parametrize("random", ["", "+ (1 | group)"])
def test_separation_gives_the_limit(family, random):
    table = fs.simulate.mixed(20, 9, family=family, seed=1).assign(site=list("abc") * 60)
    table.loc[table["site"] == "c", "y"] = 0
    options = {"family": family, "quadrature": 1}
    fit = fs.mixed(table, f"y ~ x + site {random}", **options)
    rest = fs.mixed(table, f"y ~ x + site {random}", where="site != 'c'", **options)
    assert says(fit, "No finite estimate exists for 'site[c]'")
    assert_allclose(fit.coefficients, [*rest.coefficients, -np.inf], atol=1e-3)
    assert_allclose([fit.loglik, fit.df], [rest.loglik, rest.df + 1], atol=1e-6)
    assert (fit.predict(table)["estimate"][table["site"] == "c"] == 0).all()
    assert fs.compare(fs.mixed(table, f"y ~ x {random}", **options), fit).tests["model 2"].df == 2


@pytest.mark.parametrize("method", ["reml", "ml"])
@pytest.mark.parametrize(
    ("terms", "unknown"),
    [
        ("(1 | group) + (1 | x)", ["x", "residual"]),
        ("(1 | group) + (1 | sex:group)", ["group", "sex:group"]),
        ("C(year) + (1 | year) + (1 | group)", ["year"]),
        ("(1 + sex | group)", ["group:sex[m]"]),
    ],
)
def test_variances_that_the_design_cannot_tell_apart(records, terms, unknown, method):
    fit = fs.mixed(records, f"y ~ {terms}", method=method)
    assert fit.variances.index[fit.variances.isna()].tolist() == unknown
    assert any("cannot tell" in note and f"'{unknown[0]}'" in note for note in fit.notes)
    assert (fit.std_errors.isna() == ("year" in unknown)).all()


def test_a_residual_group_of_one_fitted_row_is_named(records):
    records.loc[0, "year"] = 9
    fit = fs.mixed(records, "y ~ C(year) + (1 | group)", residual="C(year)")
    assert fit.variances.index[fit.variances.isna()].tolist() == ["residual[9]"]
    rest = fs.mixed(records[1:], fit.formula, residual="C(year)")
    assert_allclose(fit.variances.dropna(), rest.variances, rtol=1e-3)


def test_a_variance_without_limit_is_no_result(records):
    with pytest.raises(fs.ConvergenceError, match="'group' grows without limit"):
        fs.mixed(records, "sex == 'f' ~ (1 | group)")


def test_a_fit_that_did_not_converge_is_no_result(records, monkeypatch):
    monkeypatch.setattr(optimiser, "MOST_ITERATIONS", 1)
    with pytest.raises(fs.ConvergenceError, match="did not converge"):
        fs.mixed(records, SLOPES)


def test_few_binary_records_get_quadrature():
    table = fs.simulate.mixed(300, 3, family="binomial", group_variance=4, seed=1)
    default, laplace, fine = (
        fs.mixed(table, "y ~ x + (1 | group)", quadrature=k) for k in (None, 1, 101)
    )
    assert default.quadrature > 1
    assert abs(default.loglik - fine.loglik) < 0.01
    assert laplace.variances["group"] < 0.8 * default.variances["group"]


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_pooling_equal_rows_is_exact(family, monkeypatch):
    table = fs.simulate.mixed(15, 40, family=family, seed=1).round()
    pooled = fs.mixed(table, SLOPES, family=family)
    assert len(pooled._fit.point.eta) < 100
    monkeypatch.setattr(scaling, "equal_rows", lambda blocks: (None, None))
    plain = fs.mixed(table, SLOPES, family=family)
    assert_allclose(pooled.loglik, plain.loglik, atol=1e-6)
    assert_frame_equal(pooled.tidy(), plain.tidy(), rtol=5e-3, atol=1e-3)


def test_a_matrix_of_full_sibs_is_a_family_effect(records):
    same = records["group"].to_numpy() == records["group"].to_numpy()[:, None]
    K = pd.DataFrame(0.5 * same + 0.5 * np.eye(180)).iloc[::-1]
    records["y"] += np.random.default_rng(1).normal(0, 1.5, 180)
    animal = fs.mixed(records.reset_index(), "y ~ x + (1 | index)", related={"index": K})
    family = fs.mixed(records, "y ~ x + (1 | group)")
    among, within = family.variances
    assert_allclose(animal.loglik, family.loglik, atol=1e-6)
    assert_allclose(animal.variances, [2 * among, within - among], rtol=1e-3)
    with pytest.raises(fs.DataError, match="lacks '0'"):
        fs.mixed(records.reset_index(), "y ~ (1 | index)", related={"index": K.loc[179:1, 1:]})
    with pytest.raises(fs.DataError, match="not positive definite"):
        fs.mixed(
            records.reset_index(),
            "y ~ (1 | index)",
            related={"index": pd.DataFrame(same - 0.5 * np.eye(len(same)))},
        )


def test_the_scale_of_a_matrix_changes_no_prediction(records, tmp_path):
    K, new = pd.DataFrame(0.2 + 0.8 * np.eye(31)), {"group": [1, 99]}
    (tmp_path / "K.csv").write_text("Kinship\n\n" + (100 * K).to_csv(sep=";", decimal=","))
    a, b = (
        fs.mixed(records, "y ~ (1 | group)", related={"group": m}) for m in (K, tmp_path / "K.csv")
    )
    assert_frame_equal(a.predict(new), b.predict(new))


def test_rows_without_trials_are_left_out(records):
    table = records.assign(wins=records["year"] // 2)
    fit = fs.mixed(table, "cbind(wins, year - wins) ~ x")
    assert (fit.n, says(fit, "30 rows with no trials")) == (150, True)
    assert fit.predict({"x": [0], "year": [100]}, interval="prediction")["upper"][0] > 40
    with pytest.raises(fs.DataError, match="trials are -1"):
        fit.predict({"x": [0], "year": [-1]}, interval="prediction")


def test_missing_rows_are_counted_and_keep_their_labels(records):
    records.loc[[3, 7], "x"] = records.loc[9, "group"] = np.nan
    fit = fs.mixed(records, SLOPES)
    assert fit.notes[0] == "Dropped 3 of 180 rows for missing values: 2 in 'x' and 1 in 'group'."
    assert fit.residuals().index.equals(records.dropna().index)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y", {}, "needs a response"),
        ("y ~ x + 1 | group", {}, "in brackets"),
        ("y ~ x^2", {}, r"wrap it in I\(\)"),
        ("y ~ x - year", {}, "a minus removes"),
        ("y ~ (1 | group + year)", {}, r"\(1 \| a\) \+ \(1 \| b\)"),
        ("y ~ (1 | grup)", {}, "Did you mean 'group'"),
        ("y ~ open('f')", {}, "no function 'open'"),
        ("y ~ (1 | sex)", {"where": "sex == 'f'"}, "only one level"),
        ("y ~ (x + I(2 * x) | group)", {}, "repeats the other effects"),
        ("y ~ I(2 * y)", {}, "exactly, leaving no variance"),
        ("y ~ x", {"family": "poisson"}, r"in row 2 .* whole number"),
        ("year ~ x", {"family": "binomial"}, r"is 2 in row 4.* must be 0 or 1"),
        ("year ~ x", {"trials": "3"}, r"trials are 3 in row 6"),
        ("y > 0 ~ y", {}, "complete separation"),
        ("y > 0 ~ (1 | x)", {}, "one record of 0 or 1"),
        ("y > 0 ~ x", {"method": "reml"}, "REML is for the Gaussian"),
        ("year ~ x", {"family": "poisson", "residual": "x"}, "Only the Gaussian"),
        ("y ~ x", {"residual": "year"}, r"C\(year\).*I\(year\)"),
        ("y ~ x", {"residual": "0 + x"}, "depend on the units"),
        ("y > 0 ~ (x | group)", {"quadrature": 5}, "one random effect"),
        (SLOPES, {"related": {"animal": None}}, "no term"),
        ("y * 0 ~ x", {}, "same in all"),
    ],
)
def test_refusals(records, formula, options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        fs.mixed(records, formula, **options)
