"""Checkpoints, a run that is killed, and a Dask cluster that loses a worker."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from helpers import ROOT, says
from joblib import parallel_config
from pandas.testing import assert_frame_equal

import fitscape as fs
from fitscape.planning.power import analysis, running
from fitscape.planning.power.parcels import Order
from fitscape.planning.power.study import Figures, Study

LONG = {"individuals": [30, 60], "beta": 0.2, "replicates": 120}
FLAGS = ["--individuals", "30", "60", "--beta", "0.2", "--replicates", "120"]
SMALL = {"individuals": [5, 40], "beta": 0.3, "fitness": "survival", "replicates": 12, "n_jobs": 1}


def ask(file, statement):
    with closing(sqlite3.connect(file, timeout=30, isolation_level=None)) as database:
        return database.execute(statement).fetchall()


def stored(file):
    if not file.exists() or not ask(file, "SELECT 1 FROM sqlite_master"):
        return 0
    return sum(json.loads(header)["count"] for (header,) in ask(file, "SELECT header FROM parcels"))


def wait_for(file, count, has_ended):
    while stored(file) < count:
        assert not has_ended()
        time.sleep(0.01)


def assert_same(a, b):
    assert_frame_equal(a.replicates, b.replicates, check_exact=True)
    assert_frame_equal(a.failures, b.failures)
    assert_frame_equal(a.tidy(), b.tidy(), check_exact=True)


@pytest.fixture(scope="module")
def undisturbed():
    return fs.power("gradients", **LONG, n_jobs=1)


@pytest.fixture
def computed(monkeypatch):
    """The replicates that this process computes."""
    rows, compute = [], Order.__call__
    monkeypatch.setattr(Order, "__call__", lambda self: rows.extend(self.rows) or compute(self))
    return rows


@pytest.fixture
def file(tmp_path):
    return tmp_path / "run.checkpoint"


def test_a_killed_run_resumes_to_the_same_answer(file, undisturbed, computed):
    command = [sys.executable, "-m", "fitscape", "power", "gradients", *FLAGS, "--n-jobs", "1"]
    with subprocess.Popen([*command, "--checkpoint", file], stdout=subprocess.DEVNULL) as process:
        wait_for(file, 20, lambda: process.poll() is not None)
        process.kill()
    kept = stored(file)
    assert 20 <= kept < 240
    resumed = fs.power("gradients", **LONG, n_jobs=1, checkpoint=file)
    assert len(computed) == 240 - kept
    assert_same(resumed, undisturbed)
    assert resumed.notes == undisturbed.notes


def test_a_write_that_was_torn_is_undone(file):
    whole = fs.power("gradients", **SMALL, checkpoint=file)
    before = file.read_bytes()
    # With so small a cache the unfinished change reaches the file itself.
    code = f"""import os, sqlite3
database = sqlite3.connect({str(file)!r})
database.execute("PRAGMA cache_size = 1")
database.execute("UPDATE parcels SET figures = randomblob(300000)")
os._exit(0)"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert file.read_bytes() != before
    resumed = fs.power("gradients", **SMALL, checkpoint=file)
    assert_same(resumed, whole)
    assert resumed.notes == whole.notes


def test_a_damaged_record_is_computed_again(file, computed):
    whole = fs.power("gradients", **SMALL, checkpoint=file)
    ask(file, "UPDATE parcels SET figures = substr(figures, 2) WHERE rowid = 1")
    computed.clear()
    resumed = fs.power("gradients", **SMALL, checkpoint=file)
    assert computed == [0]
    assert_same(resumed, whole)
    assert says(resumed, "1 damaged record")


def test_replicates_can_be_added_or_left_unread(file, computed):
    file.touch()
    few, many = (fs.power("gradients", **SMALL | {"replicates": n}) for n in (5, 12))
    computed.clear()
    for count, same in ((5, few), (12, many), (5, few)):
        assert_same(fs.power("gradients", **SMALL | {"replicates": count}, checkpoint=file), same)
    assert len(computed) == 24


def test_another_design_is_refused(file, plants):
    def refused(study, words, **keywords):
        before = file.read_bytes()
        with pytest.raises(fs.OptionError, match=f"another design: {words}"):
            fs.power(study, **keywords, checkpoint=file)
        assert file.read_bytes() == before

    fs.power("gradients", **SMALL, checkpoint=file)
    refused("episodes", "its study is 'gradients'")
    refused("gradients", "its seed is 1983, not 2", **SMALL, seed=2)
    refused("gradients", "it has beta=0.3", **SMALL | {"beta": 0.2})
    refused("gradients", "it lacks .*individuals=50", **SMALL | {"individuals": [5, 40, 50]})
    file.unlink()
    fs.power(fs.gradients(plants, "seeds", "size"), replicates=2, checkpoint=file)
    refused(fs.gradients(plants[1:], "seeds", "size"), "it was not made from the same fit")
    assert fs.power(fs.gradients(plants, "seeds", "size"), replicates=3, checkpoint=file).n == 3


@pytest.mark.parametrize("kind", ["table", "byte", "database", "cut short", "newer"])
def test_other_files_are_refused_and_left_alone(file, kind):
    if kind in ("cut short", "newer"):
        fs.power("gradients", **SMALL, checkpoint=file)
    {
        "table": lambda: file.write_text("size,seeds\n1,2\n"),
        "byte": lambda: file.write_text("x"),
        "database": lambda: ask(file, "CREATE TABLE birds (ring)"),
        "cut short": lambda: file.write_bytes(file.read_bytes()[:5000]),
        "newer": lambda: ask(file, "PRAGMA user_version = 99"),
    }[kind]()
    before = file.read_bytes()
    words = {"cut short": "is damaged", "newer": "Upgrade fitscape"}.get(kind, "not a checkpoint")
    with pytest.raises(fs.OptionError, match=words):
        fs.power("gradients", **SMALL, checkpoint=file)
    assert file.read_bytes() == before


def test_a_checkpoint_needs_a_place(tmp_path):
    for place, words in ((tmp_path, "not a checkpoint"), (tmp_path / "a" / "b", "no folder")):
        with pytest.raises(fs.OptionError, match=words):
            fs.power("gradients", checkpoint=place)


def test_format_1_opens_and_is_as_the_manual_says(file, computed, monkeypatch):
    """The sample is never to be written again: it stands for the files that users have kept."""
    shutil.copy(ROOT / "tests" / "samples" / "power_format_1.checkpoint", file)
    monkeypatch.setattr(analysis, "__version__", "99.0")
    result = fs.power("gradients", **SMALL, checkpoint=file)
    assert not computed
    assert says(result, "replicates from fitscape 0.")
    table, failures = result.replicates.set_index(["individuals", "replicate", "term"]), 0
    for text, blob, checksum in ask(file, "SELECT header, figures, checksum FROM parcels"):
        assert zlib.crc32(text.encode() + blob) == checksum
        header = json.loads(text)
        size, failures = (
            json.loads(header["design"])["individuals"],
            failures + len(header["failures"]),
        )
        figures = np.frombuffer(zlib.decompress(blob), "<f8").reshape(header["count"], -1, 5)
        for row, own in enumerate(figures, header["first"]):
            for term, five in zip(header["terms"], own, strict=True):
                found = table.loc[size, row, term][
                    ["estimate", "truth", "lower", "upper", "p_value"]
                ]
                assert np.array_equal(found.to_numpy(float), five, equal_nan=True)
    assert len(result.failures) == failures > 0
    assert fs.power("gradients", **SMALL | {"replicates": 13}, checkpoint=file).n == 26
    assert computed == [12, 12]


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    from dask import config

    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        config.set({"distributed.scheduler.allowed-failures": 1}),
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, processes=True, **where) as own,
        distributed.Client(own) as client,
    ):
        yield client


def test_a_cluster_gives_the_same_answer_though_a_worker_is_killed(
    client, file, undisturbed, monkeypatch
):
    monkeypatch.setattr(running, "_PARCEL", 0.03)
    victim = next(iter(client.run(os.getpid).values()))
    with ThreadPoolExecutor(1) as thread:
        address = client.scheduler.address
        run = thread.submit(fs.power, "gradients", **LONG, scheduler=address, checkpoint=file)
        wait_for(file, 20, run.done)
        os.kill(victim, 9)
        assert stored(file) < 240
        assert_same(run.result(timeout=120), undisturbed)


def test_a_fit_gives_the_same_answer_on_workers(client, plants):
    fit = fs.gradients(plants, "seeds", ["size", "day"], covariates="moisture")
    assert_same(
        fs.power(fit, replicates=8, scheduler=client), fs.power(fit, replicates=8, n_jobs=1)
    )


def test_joblibs_dask_backend_is_used(client):
    where = Study("mixed", {}, lambda: lambda rng: {"process": Figures(os.getpid())}, "")
    with parallel_config(backend="dask"):
        processes = set(fs.power(where, replicates=10).replicates["estimate"])
    assert processes <= set(client.run(os.getpid).values())


def test_replicates_that_kill_every_worker_end_the_run(client):
    fatal = Study("mixed", {}, lambda: lambda rng: os._exit(1), "")
    with pytest.raises(fs.FitscapeError, match="workers died"):
        fs.power(fatal, replicates=2, scheduler=client)


def test_a_scheduler_must_be_an_address():
    pytest.importorskip("distributed")
    with pytest.raises(fs.OptionError, match="No Dask scheduler answers"):
        fs.power("gradients", scheduler=8786)
