import inspect
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import fitscape as fs
from fitscape.cli.main import app, main
from fitscape.cli.shared import Resampling
from fitscape.engine.replicates import DEFAULT_SEED
from fitscape.tables import reading

BASE = "gradients plants.csv --fitness seeds --traits size..day"


@pytest.fixture(autouse=True)
def folder(plants, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plants.to_csv("plants.csv", index=False)


def run(command):
    main(shlex.split(command))


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        (
            "--by site --standardize across --relative-fitness across --scale mean",
            {"by": "site", "standardize": "across", "relative_fitness": "across", "scale": "mean"},
        ),
        (
            "--where 'size > 5' --covariates block moisture --cluster line --no-gamma",
            {
                "where": "size > 5",
                "covariates": ["block", "moisture"],
                "cluster": "line",
                "gamma": False,
            },
        ),
        (
            "--errors bootstrap --replicates 50 --seed 3 --n-jobs 2 --missing-fitness zero",
            {"errors": "bootstrap", "replicates": 50, "seed": 3, "missing_fitness": "zero"},
        ),
        ("--components 1 --shrink extension", {"components": 1, "shrink": "extension"}),
        ("--ridge 0.5 --means line", {"ridge": 0.5, "means": "line"}),
    ],
)
def test_flags_mirror_keywords(capsys, flags, options):
    run(f"{BASE} {flags} --out table.csv")
    expected = fs.gradients("plants.csv", "seeds", ["size", "day"], **options)
    assert capsys.readouterr().out == f"{expected}\n"
    assert_allclose(pd.read_csv("table.csv")["std_error"], expected.tidy()["std_error"])


def test_canonical_episodes_and_back_project(capsys):
    run(f"{BASE} --canonical --replicates 99")
    run("episodes plants.csv --fitness 'seeds > 2' seeds --traits size --no-cumulative")
    pd.DataFrame({"trait": ["a", "b"], "PC1": [0.8, 0.6], "PC2": [0.6, -0.8]}).to_csv(
        "E.csv", index=False
    )
    run("back-project E.csv --coefficients -0.2 -0.1 --std-errors 0.05 0.1 --n 30")
    expected = [
        fs.gradients("plants.csv", "seeds", "size..day").canonical(99),
        fs.episodes("plants.csv", ["seeds > 2", "seeds"], "size", cumulative=False),
        fs.back_project("E.csv", [-0.2, -0.1], [0.05, 0.1], n=30),
    ]
    assert capsys.readouterr().out == "".join(f"{result}\n" for result in expected)
    assert Resampling().seed == DEFAULT_SEED


def test_mixed_and_compare(capsys):
    K = pd.DataFrame(0.25 + 0.75 * np.eye(20))
    K.to_csv("K.csv")
    small, large = "size ~ day", "size ~ day + (1 | line)"
    run(f"mixed plants.csv '{large}' --residual site --related line=K.csv --method ml")
    run(f"mixed plants.csv --formula '{large}' --replicates 20")
    run(f"compare plants.csv '{small}' '{large}'")
    expected = [
        fs.mixed("plants.csv", large, residual="site", related={"line": K}, method="ml"),
        fs.mixed("plants.csv", large).bootstrap(replicates=20),
        fs.compare(fs.mixed("plants.csv", small), fs.mixed("plants.csv", large)),
    ]
    assert capsys.readouterr().out == "".join(f"{result}\n" for result in expected)


def test_compare_gives_a_matrix_to_the_models_that_have_its_grouping(capsys):
    K = pd.DataFrame(0.25 + 0.75 * np.eye(20))
    K.to_csv("K.csv")
    pd.read_csv("plants.csv").rename(columns={"day": "baseline"}).to_csv("lines.csv", index=False)
    small, large = "size ~ baseline", "size ~ baseline + (1 | line)"
    run(f"compare lines.csv '{small}' '{large}' --related line=K.csv")
    fits = fs.mixed("lines.csv", small), fs.mixed("lines.csv", large, related={"line": K})
    assert capsys.readouterr().out == f"{fs.compare(*fits)}\n"


def test_forecast_from_published_figures(capsys):
    G = pd.DataFrame([[4.0, 1.0], [1.0, 2.0]], ["wing", "mass"], ["wing", "mass"])
    G.to_csv("G.csv")
    (G / 5).to_csv("errors.csv")
    run("forecast G.csv --beta wing=0.3 mass=-0.1 --trait-sds wing=3 mass=2 --G-errors errors.csv")
    beta, sds = {"wing": 0.3, "mass": -0.1}, {"wing": 3, "mass": 2}
    assert capsys.readouterr().out == f"{fs.forecast(G, beta, trait_sds=sds, G_errors=G / 5)}\n"


def test_forecast_reads_each_sheet_once(capsys, monkeypatch):
    sheep = fs.simulate.animal_model(30, traits=["mass", "leg"], beta=[0.2, 0], seed=1).round(2)
    sheep["sex"] = np.resize(["f", "m"], len(sheep))
    with pd.ExcelWriter("sheep.xlsx") as book:
        sheep.to_excel(book, sheet_name="all")
        sheep[["id", "dam", "sire"]].set_axis(list("abc"), axis=1).to_excel(book, sheet_name="kin")
    opened, read = [], reading._open
    monkeypatch.setattr(reading, "_open", lambda f, w: opened.append(f.sheet) or read(f, w))
    run(
        "forecast sheep.xlsx --fitness fitness --traits mass --individual id --by sex --out "
        "table.csv --cluster id --pedigree sheep.xlsx --pedigree-sheet kin --pedigree-columns a b c"
    )
    assert opened == [None, "kin"]
    selection = fs.gradients(sheep, "fitness", "mass", by="sex", cluster="id")
    expected = fs.forecast(fs.animal_model(sheep, "mass", "id", sheep), selection)
    assert_allclose(pd.read_csv("table.csv")["std_error"], expected.tidy()["std_error"])


@pytest.mark.parametrize("name", [name for name in app if not name.startswith("-")])
def test_every_keyword_has_its_flag(name):
    flags = {
        flag for argument in app[name].assemble_argument_collection() for flag in argument.names
    }
    function = getattr(fs, name.replace("-", "_"), lambda: None)
    for keyword, parameter in list(inspect.signature(function).parameters.items())[1:]:
        if parameter.kind != parameter.VAR_KEYWORD and keyword != "selection":
            assert "--" + keyword.replace("_", "-") in flags


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("gradients plants.csv --fitness seed --traits size", "Did you mean 'seeds'"),
        ("gradients plants.csv --traits size", "--fitness"),
        ("gradient plants.csv", "gradients"),
        (f"{BASE} --errors robust", "jackknife"),
        (f"{BASE} --components two", "--components"),
        (f"{BASE} --out report.docx", ".html for the report"),
        (f"{BASE} --out plants.csv", "holds the data"),
        (f"{BASE} --out nowhere/report.html", "no folder 'nowhere'"),
        (f"{BASE} --sheet one", "plants.csv is neither"),
        (
            "compare plants.csv 'size ~ 1' 'size ~ (1 | line)' --related lines=K.csv",
            "Did you mean 'line'",
        ),
        ("forecast plants.csv", "give --fitness"),
        ("forecast plants.csv --beta 0.3", "pairs such as wing=0.3"),
        ("power gradients --checkpoint run.csv --out ./run.csv", "another input"),
        ("power gradients --beta 0,25", "Write 0.25"),
        ("demo plants.csv", "Cannot make the folder"),
    ],
)
def test_bad_input_gives_one_message_and_status_2(capsys, command, message):
    with pytest.raises(SystemExit, match="2"):
        run(command)
    captured = capsys.readouterr()
    assert message in captured.err
    assert captured.err.count("\n") == 1
    assert captured.out == ""


def test_demo_is_labelled_and_its_commands_work(tmp_path, monkeypatch):
    run("demo")
    monkeypatch.chdir("fitscape-demo")
    files = {path.name: path.read_bytes() for path in (tmp_path / "fitscape-demo").iterdir()}
    assert all(name.startswith("simulated_") for name in files)
    commands = [
        line for line in files["simulated_examples.txt"].decode().split("\n") if "--out" in line
    ]
    assert len(commands) == 11
    for command in commands:
        run(command.strip().removeprefix("fitscape"))
        report = tmp_path / "fitscape-demo" / command.split()[-1]
        assert report.read_bytes() == files[report.name]
        assert b"These data are simulated" in files[report.name]

    report.write_text("my own")
    run("demo .")
    assert report.read_text() == "my own"

    edited = pd.read_csv("simulated_birds.csv")[:50]
    edited.to_csv("simulated_birds.csv", index=False)
    with pytest.raises(SystemExit):
        run("demo .")
    assert_frame_equal(pd.read_csv("simulated_birds.csv"), edited)


@pytest.mark.parametrize(
    ("arguments", "absent"),
    [("--help", "numpy"), ("gradients --help", "numpy"), (f"{BASE} --by site", "matplotlib")],
)
def test_start_up_loads_only_what_it_needs(arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "fitscape", *arguments.split()]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    assert finished.stdout
    assert f" {absent}\n" not in finished.stderr


def test_every_public_name_loads():
    assert all(getattr(fs, name) for name in fs.__all__)
    assert callable(fs.gradients)
