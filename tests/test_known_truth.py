"""Simulation from a known truth. validation/calibration.py runs the same studies at length."""

import calibration
import numpy as np
import pytest
from helpers import pick

import fitscape as fs

STUDIES = 300
# Three standard errors of a rate of 5%.
SLACK = 3 * np.sqrt(0.05 * 0.95 / STUDIES)
COVERAGE, LONG, TESTS = map(calibration.studies, ("COVERAGE", "KNOWN_LONG", "FALSE_POSITIVES"))


@pytest.mark.parametrize("name", COVERAGE)
def test_intervals_cover(name):
    assert abs(calibration.rate(COVERAGE[name], STUDIES) - 0.95) < SLACK


@pytest.mark.parametrize("name", LONG)
def test_cautious_intervals_cover_at_least(name):
    assert calibration.rate(LONG[name], STUDIES) > 0.95


@pytest.mark.parametrize("name", TESTS)
def test_tests_hold_their_size(name):
    assert abs(calibration.rate(TESTS[name], STUDIES) - 0.05) < SLACK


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
