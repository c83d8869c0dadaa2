"""Simulation from a known truth. validation/calibration.py runs the same studies at length."""

from functools import partial

import calibration
import heterogeneity_studies
import numpy as np
import pytest
import selection_studies
from cells import Interval, Null, Study
from helpers import pick, says

import fitscape as fs

STUDIES = 300
# Three standard errors of a rate of 5%.
SLACK = 3 * np.sqrt(0.05 * 0.95 / STUDIES)
QUICK = {study.name: study for study in calibration.STUDIES if study.quick}


@pytest.mark.parametrize("name", QUICK)
def test_intervals_cover_and_tests_hold_their_size(name):
    study = QUICK[name]
    for words, cell in calibration.measured(calibration.simulated(study, range(STUDIES))).items():
        aim = 0.05 if cell["is_test"] else 0.95
        least, most = sorted([aim, study.limits.get(words, aim)])
        assert least - SLACK < cell["rate"] < most + SLACK, words
        assert not cell["failed"], words


def test_results_say_where_no_interval_holds(rng):
    steep = selection_studies.steep_study(rng, 400)
    assert says(fs.gradients(steep, "fitness", "trait1"), "intervals can be too short")
    assert not says(fs.gradients(steep, "fitness", "sqrt(trait1)"), "intervals can be too short")
    small = heterogeneity_studies.skewed_groups(1)
    groups = fs.heterogeneity(small, "fitness", "trait", "group", **heterogeneity_studies.QUICK)
    assert says(groups, "test of shape can reject")
    for variance in (0.3, 3):
        lines = fs.simulate.response(additive_variance=variance, seed=1)
        assert says(fs.response_model(lines, ["bulmer", "drift"]), "twice as often") == (
            variance > 1
        )


def coin(seed, covers=95, rejects=5, refused=()):
    if seed in refused:
        raise fs.ConvergenceError("No peak.")
    return {
        "a mean": Interval(2.5, 1 if seed % 100 < covers else 2.2, 3, 2),
        "a test": Null.claimed(seed % 100 < rejects),
    }


@pytest.mark.parametrize(
    ("design", "limits", "status", "line"),
    [
        ({}, {}, 0, "| a mean | 2.00 | +0.50 | 95.0% | | 0 | ok | |"),
        ({"covers": 91}, {}, 1, "| 91.0% | | 0 | MISS |"),
        ({"covers": 99}, {}, 1, "| 99.0% | | 0 | MISS |"),
        ({"covers": 91}, {"a mean": 0.9}, 0, "| 91.0% | | 0 | limit |"),
        ({"covers": 89}, {"a mean": 0.9}, 1, "| 89.0% | | 0 | MISS |"),
        ({"rejects": 8}, {}, 1, "| 8.0% | 0 | MISS |"),
        ({"refused": [7]}, {}, 1, "| 0.10% | MISS |"),
        ({"refused": range(1000)}, {}, 1, "| 100.00% | MISS |"),
    ],
)
def test_the_verdict(monkeypatch, capsys, design, limits, status, line):
    study = Study("Coin", partial(coin, **design), limits=limits)
    monkeypatch.setattr(calibration, "STUDIES", [study])
    assert calibration.main(["--jobs", "1"]) == status
    assert line in capsys.readouterr().out


def test_few_replicates_cannot_show_a_near_miss():
    cell = {"is_test": False, "count": 100, "failed": 0}
    assert [calibration.verdict(cell | {"rate": x}) for x in (0.9, 0.8)] == ["unsure", "MISS"]


def test_a_calibration_resumes(monkeypatch, capsys, tmp_path):
    seeds = []
    counted = Study("Coin", lambda seed: seeds.append(seed) or coin(seed))
    monkeypatch.setattr(calibration, "STUDIES", [counted, Study("Other", None)])
    for count in ("130", "200"):
        calibration.main(["coin", "--jobs", "1", "--keep", str(tmp_path), "--count", count])
    assert seeds == list(range(200))
    assert "| 95.0% | | 0 | ok, few |" in capsys.readouterr().out.split("(200)")[1]


def assert_recovered(result, quantity, truth):
    estimate, error = (pick(result, quantity, c)[: len(truth)] for c in ("estimate", "std_error"))
    assert (error < 0.01).all()
    assert (abs(estimate - truth) < 4 * error).all()


@pytest.mark.parametrize(
    "study",
    [
        {"fitness": "survival", "mean_fitness": 0.3},
        {"fitness": "count", "overdispersion": 1, "gamma": [-0.3, 0.1, 0]},
        {"fitness": "continuous", "gamma": [[0, 0.1, 0], [0.1, -0.2, 0], [0, 0, 0]]},
    ],
)
def test_a_large_study_recovers_the_truth(study):
    table = fs.simulate.gradients(200_000, seed=1, **study)
    result, truth = fs.gradients(table, "fitness", "trait1..trait3"), table.attrs["truth"]
    gamma = np.array(truth["gamma"])
    assert_recovered(result, "beta", truth["beta"])
    assert_recovered(result, "differential", truth["differential"])
    assert_recovered(result, "gamma", [*np.diag(gamma), *gamma[np.triu_indices(3, 1)]])
    assert result.notes == ("These data are simulated: they describe no real population.",)


def test_a_large_study_recovers_its_episodes():
    table = fs.simulate.episodes(100_000, seed=1)
    result = fs.episodes(table, ["survived", "mates", "eggs_per_mate"], "trait1..trait2")
    assert_recovered(result, "beta", np.ravel(table.attrs["truth"]["beta"]))


def test_a_real_difference_among_groups_is_found():
    a, b = (fs.simulate.gradients(200, beta=[beta], seed=1 + (beta > 0)) for beta in (0, 0.3))
    table = {c: [*a[c], *b[c]] for c in a} | {"site": ["a"] * 200 + ["b"] * 200}
    assert (
        fs.gradients(table, "fitness", "trait1", by="site").tests["groups_differ"].p_value < 0.001
    )


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"beta": [2], "fitness": "survival"}, "not even truncation"),
        ({"gamma": [-2, 0, 0]}, "negative variance"),
        ({"correlation": -0.9}, "No 3 traits"),
        ({"traits": ["a"]}, "3 different names"),
        ({"individuals": 10**12}, "whole number from 1"),
    ],
)
def test_impossible_studies(study, message):
    with pytest.raises(fs.OptionError, match=message):
        fs.simulate.gradients(**study)
