"""Bayesian fits as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, pick, says
from numpy.testing import assert_allclose, assert_array_equal

import fitscape as fs
from fitscape.cli.main import main
from fitscape.engine.sampling.summaries import Summary
from fitscape.models.bayes import account, analysis

RECORDS = ROOT / "tests/peer/simulated_records.csv"
SLOPES, INTERCEPTS = "y ~ x + (1 + x | group)", "y ~ x + (1 | group)"
TABLE = fs.simulate.mixed(25, 5, slope_variance=0.6, seed=1).assign(half=np.arange(125) % 2)


def brief(table=TABLE, formula=SLOPES, **options):
    return fs.mixed(table, formula, **{"method": "bayes", "chains": 2, "draws": 100} | options)


@pytest.fixture(scope="module")
def fit():
    return brief(residual="C(half)", draws=None)


@pytest.fixture(scope="module")
def short():
    return brief()


def test_it_names_things_as_a_likelihood_fit_does(fit):
    plain = fs.mixed(TABLE, SLOPES, residual="C(half)")
    labels = ["quantity", "term"]
    pd.testing.assert_frame_equal(fit.tidy()[labels], plain.tidy()[labels])
    assert fit.converged
    assert fit.tidy()["p_value"].isna().all()
    assert_allclose(fit.coefficients, plain.coefficients, atol=0.03)
    assert list(fit.effects["level"]) == list(plain.modes["level"])
    assert_allclose(fit.effects["estimate"], plain.modes["estimate"], atol=0.15)


def test_every_view_of_the_draws_agrees(fit):
    draws, G = fit.draws, fit.random_draws["group"]
    assert_array_equal(G[..., 1, 1], draws["variance of group:x"])
    assert_array_equal(G[..., 0, 1], draws["covariance of group:(Intercept):x"])
    assert_allclose(fit.random["group"].loc["x", "x"], fit.variances["group:x"])
    assert_allclose(fit.residual_draws({"half": [1]})[..., 0], draws["variance of residual[1]"])
    assert fit.summarise(draws["x"])["upper"] == pick(fit, "coefficient", "upper")["x"]
    draws["x"][:] = 0
    assert fit.draws["x"].all()
    with pytest.raises(fs.OptionError, match="Give a table"):
        fit.residual_draws()
    with pytest.raises(fs.OptionError, match="a finite number for each draw"):
        fit.summarise(draws["x"].ravel())


def test_a_long_tail_does_not_round_the_rest_away():
    summary = Summary(14.2, 118.0, 5.13, 0.21, 42.4, 2.0, 3000, 3000, 1.0)
    assert account._row("site", summary).cells[1:5] == ["14.20", "118", "5.13", "0.21 to 42.40"]


def test_compare_and_power_say_what_to_do_instead(fit):
    with pytest.raises(fs.OptionError, match=r"see each one's \.dic"):
        fs.compare(fit, fit)
    with pytest.raises(fs.OptionError, match="fitted without method='bayes'"):
        fs.power(fit)


def test_report_and_pickle(fit, tmp_path):
    page = fit.report(tmp_path / "fit.html").read_text(encoding="utf-8")
    for words in ("half-t priors", "Huang, A.", "Vehtari, A.", "Hadfield, J. D.", "seed 1983"):
        assert words in page
    assert "± 2 SE" not in page
    assert "as posterior means with 95% HPD" in page
    assert repr(pickle.loads(pickle.dumps(fit))) == repr(fit)


def test_units_and_origins_change_nothing():
    a = brief(residual="x")
    b = brief(TABLE.assign(y=TABLE["y"] * 1e4 + 1e6, x=TABLE["x"] / 100 + 20), residual="x")
    assert_allclose(b.draws["x"], a.draws["x"] * 1e6, rtol=1e-4)
    assert_allclose(b.draws["log residual of x"], a.draws["log residual of x"] * 100, atol=1e-2)
    at_old_zero = b.random_draws["group"] @ [1, 20] @ [1, 20]
    assert_allclose(at_old_zero, a.draws["variance of group"] * 1e8, rtol=1e-4)
    assert_allclose(b.dic, a.dic + 2 * 125 * np.log(1e4), atol=4 * a.dic_error)


def test_a_seed_gives_the_same_draws_on_any_number_of_cores():
    one, two = (brief(formula=INTERCEPTS, chains=4, n_jobs=n_jobs) for n_jobs in (1, 2))
    pd.testing.assert_frame_equal(one.tidy(), two.tidy(), check_exact=True)
    assert one.dic == two.dic
    assert len(set(one.draws["x"][:, 0])) == 4
    assert brief(formula=INTERCEPTS, chains=4, seed=2).dic != one.dic


def test_short_chains_lead_with_their_failure(short):
    assert not short.converged
    assert repr(short).startswith("NOT CONVERGED")
    assert "have not mixed" in short.notes[0]
    assert "exclude zero" not in repr(short)
    assert "have not mixed" in short.plot().get_suptitle()


def test_by_default_chains_go_on_until_they_mix_or_raise(short, monkeypatch):
    monkeypatch.setattr(analysis, "FIRST_DRAWS", 100)
    longer = brief(draws=None)
    assert longer.converged
    assert_array_equal(longer.draws["x"][:, :100], short.draws["x"])
    assert len(np.unique(longer.draws["x"])) == longer.draws["x"].size > 200
    monkeypatch.setattr(analysis, "MOST_DRAWS", 100)
    with pytest.raises(fs.ConvergenceError, match=r"have not mixed.*set draws"):
        brief(draws=None)


def test_a_grouping_may_begin_like_the_residual():
    table = TABLE.rename(columns={"group": "residual_plot"})
    assert "levels: residual_plot" in repr(fs.mixed(table, "y ~ (1 + x | residual_plot)"))


def test_what_the_notes_say():
    assert says(brief(formula="y ~ x + (1 | half)"), "the prior decides much")
    assert says(brief(fs.simulate.mixed(group_variance=0, seed=1)), "down to nearly zero")
    assert says(brief(TABLE.assign(y=TABLE["y"] / 1e3), prior="ramakers"), "prior has moved")
    exact = TABLE.assign(y=np.sqrt(TABLE["group"]))
    assert says(brief(exact, "y ~ (1 | group)"), "in effect zero")
    precise = exact.assign(y=exact["y"] + np.random.default_rng(1).normal(0, 1e-3, 125))
    assert not says(brief(precise, "y ~ (1 | group)"), "in effect zero")
    aliased = brief(formula="y ~ x + I(2 * x) + (1 | group)")
    assert says(aliased, "aliased")
    assert list(aliased.coefficients.isna()) == [False, False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": RECORDS, "formula": "survived ~ (1 | female)"}, "Gaussian family only"),
        ({"formula": "y ~ C(group) + (1 | group)"}, "only repeat the prior"),
        ({"method": None}, "chains is for a Bayesian fit"),
        ({"chains": 1}, "chains must be a whole number from 2"),
        ({"draws": 10**9}, "draws must be a whole number from 100"),
        ({"prior": {"R": {"V": 1, "nu": 1}}}, "any of 'group' and 'residual' as keys"),
        ({"prior": "flat"}, "prior takes 'ramakers'"),
        ({"prior": {"grup": {"V": 1, "nu": 2}}}, "Did you mean 'group'"),
        ({"prior": {"group": {"V": 1, "nu": 2, "alpha_V": 1}}}, "Did you mean 'alpha.V'"),
        ({"prior": {"group": {"V": 1}}}, "needs both V and nu"),
        ({"prior": {"group": {"V": 1, "nu": 0.002}}}, "must be above 1"),
        ({"prior": {"group": {"V": [[1, 2], [2, 1]], "nu": 2}}}, "covariance matrix"),
        ({"prior": {"group": {"V": [1, 2, 3], "nu": 2}}}, "2 of them"),
        ({"prior": {"group": {"V": [[2, 1], [1, 2]], "nu": 2, "alpha.V": 1}}}, "diagonal"),
        ({"prior": {"group": {"V": 1, "nu": 2, "alpha.V": 1, "alpha.mu": 1}}}, "only be 0"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(fs.FitscapeError, match=message):
        brief(**options)


def test_the_command_line(tmp_path, capsys):
    formula, out = "lay_date ~ warmth + (1 | female:age)", tmp_path / "fit.csv"
    start = ["mixed", str(RECORDS), formula, "--method", "bayes", "--chains", "2", "--draws", "100"]
    main([*start, "--prior", "female:age:V=1,nu=1,alpha.V=625", "--seed", "5", "--out", str(out)])
    prior = {"female:age": {"V": 1, "nu": 1, "alpha.V": 625}}
    same = brief(RECORDS, formula, prior=prior, seed=5)
    assert_allclose(pd.read_csv(out)["estimate"], same.tidy()["estimate"])
    assert "NOT CONVERGED" in capsys.readouterr().out
    for arguments, message in (
        ([*start, "--prior", "V=1"], "Write --prior like"),
        ([*start, "--replicates", "100"], "use --draws"),
        (["compare", str(RECORDS), formula, formula, "--method", "bayes"], "compare their DIC"),
    ):
        with pytest.raises(SystemExit):
            main(arguments)
        assert message in capsys.readouterr().err
