"""What the report says of experiments that are not as the models assume."""

import numpy as np
import pandas as pd
import pytest
from helpers import shared

import fitscape as fs

MEANS = ["mean", "selected_mean"]


def lines(count=2, generations=6, **design):
    return fs.simulate.response(count, generations, method="summaries", seed=1, **design)


def text(result):
    return " ".join(str(result).split())


def notes(table):
    return " ".join(fs.response_model(table).notes)


def test_a_control_with_random_breeders_still_corrects_for_the_environment():
    plain = lines(1, controls=1)
    plain[MEANS] = plain[MEANS].add(0.3 * plain["generation"], axis=0)
    table = plain.assign(selected_mean=plain["selected_mean"].fillna(plain["mean"] + 0.02))
    result = fs.response(table)
    found, expected = result.realised_heritability, fs.response(plain).realised_heritability
    assert list(found.index) == ["up1", "all lines", "all lines, within generations"]
    assert found["estimate"].iloc[-1] == pytest.approx(expected["estimate"].iloc[-1], rel=0.03)
    assert "about 20 breeders" in text(result)


def test_weak_but_steady_selection_is_no_control():
    table = lines(1, 20, controls=1)
    table["selected_mean"] = table["selected_mean"].fillna(table["mean"] + 0.3)
    assert "as a control" not in notes(table)


def test_an_ordinary_experiment_has_no_warnings():
    said = text(fs.response(lines()))
    for words in ("asymmetric", "No response", "founders, which", "far from", "no control"):
        assert words not in said


def test_no_response_and_a_backward_one_are_called_so():
    assert "No response to selection" in text(fs.response(lines(additive_variance=0)))
    table = lines(generations=4)
    table["selected_mean"] = 2 * table["mean"] - table["selected_mean"]
    assert "moved against selection" in text(fs.response(table))
    assert "did not follow selection" in notes(table)


def test_an_asymmetric_response_is_not_hidden_by_its_average():
    table = lines()
    table[MEANS] = table[MEANS].add(0.3 * table["generation"], axis=0)
    assert "response is asymmetric" in text(fs.response(table))


def test_lines_that_do_not_share_founders():
    table = lines()
    late = table.query("line == 'up1' and generation > 3").assign(line="relaxed")
    assert "'relaxed' was taken to descend" in notes(
        pd.concat([table, late.assign(selected_mean=np.nan)])
    )
    table.loc[table["line"] == "up1", MEANS] += 5
    for analysis in (fs.response, fs.response_model):
        with pytest.raises(fs.FitscapeError, match=r"'up1' start .* one base population"):
            analysis(table)
    assert fs.response_model(table, where="line != 'up1'").n < len(table)


def test_lines_that_each_had_a_few_founders_of_one_base_are_analysed():
    table = lines()
    table.loc[table["line"] == "up1", MEANS] += 0.6 * table["variance"].mean() ** 0.5
    assert "The lines start up to" in notes(table)


def test_stacked_experiments_whose_lines_share_names():
    one = fs.simulate.response(generations=3, seed=1).assign(population="a")
    other = one.assign(population="b", phenotype=one["phenotype"] + 2 * one["phenotype"].std())
    with pytest.raises(fs.FitscapeError, match="population == 'a'"):
        fs.response_model(pd.concat([one, other]))
    assert fs.response_model(pd.concat([one, other]), where="population == 'a'").n == len(one)


def test_slips_in_the_table():
    table = lines()
    assert "no control" in notes(lines(1))
    assert "steps of 2" in notes(table.assign(generation=2 * table["generation"]))
    shifted = table.assign(selected_mean=table.groupby("line")["selected_mean"].shift())
    assert "move each back" in notes(shifted)
    table.loc[2, "variance"] *= 10
    assert "generation 3 of 'up1' is far from" in notes(table)


def test_an_effect_in_doubt_is_not_stated_as_a_fact():
    doubt, mechanisms = "there may be no such effect", ["bulmer", "epistasis"]
    assert doubt in text(fs.response_model(lines(), mechanisms))
    real = lines(4, 10, parameters={"epsilon": 0.3})
    assert doubt not in text(fs.response_model(real, mechanisms))


def test_power_from_a_fit_says_that_its_estimates_were_taken_as_true():
    said = text(fs.power(fs.response_model(lines(), "drift"), replicates=2, n_jobs=1))
    assert "taken as true for 'additive_variance' and 'parameters[Ne]'" in said
    assert "fitted" in said[:100]


def test_a_ceiling_is_noticed():
    records = fs.simulate.response(2, 10, 40, seed=1)
    assert "ceiling" not in notes(records)
    records["phenotype"] = records["phenotype"].clip(upper=22)
    assert "ceiling" in notes(records)
    table = lines()
    table.loc[5, "variance"] /= 20
    assert "ceiling" in notes(table)


def test_a_chance_winner_is_not_projected():
    result = fs.response(shared("data/dalechampia_tulum.csv"), project=5)
    assert "canalization" in result.best
    ahead = result.tidy().query("quantity == 'projection'")
    assert ahead["lower"].min() > 0
    assert (ahead["upper"] < 50).all()
