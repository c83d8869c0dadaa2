"""The runner and its result, on a t test whose power has a formula."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from helpers import pick, says
from joblib import parallel_config
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import special, stats

import fitscape as fs
from fitscape.cli.main import main
from fitscape.engine import replicates
from fitscape.planning.power.study import KINDS, Figures, Study


def t_test(n, shift, fails, beta, kind):
    margin = special.stdtrit(n - 1, 0.975)

    def replicate(rng):
        x = rng.normal(shift, 1, n)
        if rng.random() < fails:
            raise fs.EstimationError("No survivor.")
        mean, error = x.mean(), x.std(ddof=1) / n**0.5
        p = 2 * special.stdtr(n - 1, -abs(mean / error))
        return {
            "mean": Figures(mean, shift, mean - margin * error, mean + margin * error, p),
            "variance": Figures(x.var(), 1),
            **({"rare": Figures(p_value=0)} if x[0] > shift + 1 else {}),
        }

    return replicate


DEFAULTS = {"n": 20, "shift": 0.5, "fails": 0, "beta": (1, 2), "kind": "a"}
T_TEST = Study("gradients", DEFAULTS, t_test, "A t test.", {"beta": (0, 1)})


def run(**keywords):
    return fs.power(T_TEST, **{"replicates": 40, "n_jobs": 1} | keywords)


def test_power_bias_and_coverage_meet_their_formulas():
    result = run(shift=[0, 0.5], replicates=4000)
    null, real = result.table.query("term == 'mean'").itertuples()
    # R: power.t.test(n = 20, delta = 0.5, type = "one.sample", strict = TRUE)
    assert abs(real.power - 0.5645044) < 3 * real.power_se
    assert abs(null.power - 0.05) < 3 * null.power_se
    assert abs(real.coverage - 0.95) < 3 * real.coverage_se
    assert_allclose([real.sd, real.rmse, real.bias_se * 4000**0.5], 20**-0.5, rtol=0.04)
    variance = result.table.query("term == 'variance'").iloc[0]
    assert abs(variance["bias"] + 1 / 20) < 3 * variance["bias_se"]
    assert variance[["power", "coverage"]].isna().all()

    wilson = stats.binomtest(round(real.power * 4000), 4000).proportion_ci(method="wilson")
    ends = [pick(result, "power", end, "shift=0.5")["mean"] for end in ("lower", "upper")]
    assert_allclose(ends, wilson)
    assert not says(result, "true null")
    assert not says(result, "too narrow")


def test_alpha_changes_the_tests_and_not_the_studies():
    strict, usual = run(alpha=0.01, replicates=200), run(replicates=200)
    assert_frame_equal(strict.replicates, usual.replicates)
    p = usual.replicates.query("term == 'mean'")["p_value"]
    assert pick(strict, "power")["mean"] == (p <= 0.01).mean() < pick(usual, "power")["mean"]


def test_failed_fits_are_counted_and_detect_nothing():
    result = run(shift=3, fails=[0, 0.3, 1], replicates=200)
    rows = result.table.query("term == 'mean'")
    assert rows["failed"].tolist() == [0, pytest.approx(60, abs=20), 200]
    assert rows["power"].iloc[1] == 1 - rows["failed"].iloc[1] / 200
    assert rows["coverage"].iloc[1] > 0.9
    assert pick(result, "replicates", group="fails=1")["failed"] == 200
    assert len(result.failures) == result.replicates.query("term == 'mean'")["failed"].sum()
    assert len(result.failures) == rows["failed"].sum()
    assert says(result, "No survivor.")
    assert says(result, "for rare) gave no test")
    with pytest.raises(fs.EstimationError, match=r"Not one .* No survivor"):
        run(fails=1)


def test_a_fault_is_no_failed_fit():
    with pytest.raises(KeyError):
        fs.power(Study("mixed", {}, lambda: lambda rng: {}["x"], ""))


def test_a_liberal_test_is_pointed_out():
    def replicate(rng):
        return {"slope": Figures(truth=0, p_value=rng.random() / 4)}

    assert says(fs.power(Study("mixed", {}, lambda: replicate, "")), "rejects a true null in")


def test_narrow_intervals_are_pointed_out_though_there_is_no_test():
    def replicate(rng):
        x = rng.normal()
        return {"mean": Figures(x, 0, x - 1, x + 1)}

    result = fs.power(Study("mixed", {}, lambda: replicate, ""), replicates=200, n_jobs=1)
    rate = f"{result.table['coverage'][0]:.1%}"
    assert says(result, f"intervals of mean hold the truth in only {rate}")
    assert f"mean: not tested; its 95% interval holds the truth in {rate}" in str(result)


def test_a_variance_with_no_test_says_how_to_get_one():
    design = {"groups": 8, "group_variance": 0.5, "replicates": 2, "n_jobs": 1}
    assert says(fs.power("mixed", **design), "set random_slopes to false")
    assert not says(fs.power("mixed", **design, random_slopes=False), "There is no test")


def test_an_oblong_gamma_is_a_list_of_diagonals():
    result = fs.power("gradients", beta=0, gamma=[[0], [-0.1]], replicates=2, n_jobs=1)
    assert result.table.query("term == 'gamma[trait1:trait1]'")["truth"].tolist() == [0, -0.1]


def test_a_fitted_design_claims_only_what_was_done():
    fit = fs.mixed(fs.simulate.mixed(5, 4, seed=1), "y ~ x")
    result = fs.power(fit, coefficients={"x": 2}, replicates=2, n_jobs=1)
    assert not says(result, "(Intercept)")
    assert list(result._found.settings) == ["coefficients[x]", "variances[residual]"]
    assert "random effects" not in result._account().methods


def test_a_design_has_one_answer_on_any_workers_and_in_any_grid():
    design = {"n": [10, 20], "shift": [0, 1], "fails": 0.1, "replicates": 150}
    alone = run(**design).replicates
    assert alone["estimate"].dropna().is_unique
    assert_frame_equal(alone, run(**design, n_jobs=2).replicates, check_exact=True)
    with parallel_config("threading", n_jobs=3):
        assert_frame_equal(alone, run(**design, n_jobs=None).replicates, check_exact=True)
    one = run(fails=0.1, shift=1.0, replicates=50).replicates.query("term == 'mean'")
    same = alone.query("n == 20 and shift == 1 and replicate < 50 and term == 'mean'")
    assert np.array_equal(one["estimate"], same["estimate"], equal_nan=True)
    assert not run(**design, seed=2).replicates["estimate"].equals(alone["estimate"])


@pytest.mark.parametrize(
    ("given", "column"),
    [
        ({"beta": [0.1, 0.2]}, ["[0.1, 0.2]"]),
        ({"beta": [[0.1], [0.2]]}, [0.1, 0.2]),
        ({"beta": np.array([[1, 0], [2, 0]])}, ["[1, 0]", "[2, 0]"]),
        ({"beta": [[1], [1, 2]]}, ["[1]", "[1, 2]"]),
        ({"n": range(10, 31, 10)}, [10, 20, 30]),
        ({"n": np.linspace(10, 20, 2)}, [10, 20]),
        ({"shift": pd.Series([0, 0.5])}, [0, 0.5]),
        ({"kind": ("ab", "c")}, ["ab", "c"]),
        ({"kind": "ab"}, ["ab"]),
    ],
)
def test_lists_are_crossed_unless_they_are_one_value(given, column):
    result = run(**given, replicates=2)
    assert result.table.query("term == 'mean'")[next(iter(given))].tolist() == column
    assert says(result, "is one value") == (column == ["[0.1, 0.2]"])


@pytest.mark.parametrize(
    ("study", "keywords", "words"),
    [
        ("gradient", {}, "Did you mean 'gradients'"),
        (pd.DataFrame(), {}, "cannot simulate from this DataFrame"),
        ("gradients", {"individual": 5}, "Did you mean 'individuals'"),
        ("gradients", {"replicate": 5}, "Did you mean 'replicates'"),
        ("gradients", {"individuals": []}, "empty list"),
        ("gradients", {"individuals": [50, 50.0]}, "twice"),
        ("gradients", {"individuals": [50, -1]}, "With individuals=-1: individuals must"),
        ("gradients", {"individuals": [[50]]}, "cannot be"),
        ("gradients", {"individuals": {"a": 1}}, "not a dictionary"),
        ("gradients", {"individuals": range(10**12)}, "more than 2,000 designs"),
        ("mixed", {"groups": range(9, 99), "records": range(2, 99)}, "limit of 2,000"),
        ("mixed", {"groups": range(9, 99), "replicates": 10**6}, "fewer replicates"),
        ("gradients", {"gamma": [0, -0.1]}, "is one value, not 2"),
        ("gradients", {"errors": "exact"}, "errors must be 'jackknife'"),
        ("gradients", {"alpha": 5}, "alpha must be below 1"),
        ("gradients", {"replicates": 1}, "replicates must be"),
        ("aster", {"means": 3}, "dictionary by stage"),
    ],
)
def test_refusals(study, keywords, words):
    with pytest.raises(fs.OptionError, match=words):
        fs.power(study, **keywords)


def test_every_simulator_has_its_power():
    assert set(KINDS) == set(fs.simulate.__all__)


def test_memory_holds_little_but_the_results():
    def replicate(rng):
        return {"x": Figures(rng.random(5_000).mean())}

    def peak(count):
        tracemalloc.start()
        fs.power(Study("mixed", {}, lambda: replicate, ""), replicates=count, n_jobs=1)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    peak(2)
    # A study takes 40,000 bytes, and its figures 40.
    assert peak(2500) - peak(500) < 2000 * 1000


def test_long_work_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr(replicates, "_WORTH_A_BAR", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    run(n=[5, 6])
    assert "80/80" in capsys.readouterr().err.replace("\x1b[0m", "")


def test_result_prints_draws_and_pickles(tmp_path):
    result = run(n=[10, 20, 40], shift=[0, 0.5])
    assert "mean: power is" in str(result)
    curve = result.plot().axes[0].lines[1]
    assert curve.get_xdata().tolist() == [10, 20, 40]
    rates = result.table.query("term == 'mean' and shift == 0.5")["power"]
    assert curve.get_ydata().tolist() == rates.tolist()
    assert "A t test." in result.report(tmp_path / "power.html").read_text(encoding="utf-8")
    assert_frame_equal(pickle.loads(pickle.dumps(result)).tidy(), result.tidy())
    assert run().plot("bias").axes[0].get_xlabel() == "Bias"
    assert len(run(kind=["a", "b"]).plot("coverage").axes) == 1


def test_command_line(tmp_path, capsys):
    out = tmp_path / "power.json"
    words = "power gradients --individuals 30 --beta -0.2 0.3,0 --mean-fitness 2 --replicates 5"
    main([*words.split(), "--out", str(out)])
    assert "Power by simulation: gradients" in capsys.readouterr().out
    same = fs.power(
        "gradients", individuals=30, beta=[-0.2, [0.3, 0]], mean_fitness=2, replicates=5
    )
    assert_allclose([row["estimate"] for row in json.loads(out.read_text())], same.tidy().estimate)

    life = fs.LifeHistory([fs.Stage("a", "bernoulli"), fs.Stage("b_c", "poisson", "a")])
    words = "power aster --individuals 80 --replicates 2 --means b_c=3 b_c=4 --life"
    main([*words.split(), str(life.save(tmp_path / "life.toml"))])
    assert "means[b_c]" in capsys.readouterr().out
    for words, message in (
        ("--group 5", "Did you mean 'groups'"),
        ("--groups 50,100", "Put spaces between"),
        ("--groups", "--groups needs a value"),
        ("--study mixed", "takes no flag"),
    ):
        with pytest.raises(SystemExit, match="2"):
            main(["power", "mixed", *words.split()])
        assert message in capsys.readouterr().err


def test_a_power_of_one_is_not_printed_as_certain():
    printed = str(fs.power("gradients", individuals=300, beta=[0.6], replicates=20, n_jobs=1))
    assert "1.000 (> 0.839)" in printed
