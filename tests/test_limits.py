"""What is too large is refused before the work starts, with the reason."""

import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import fitscape as fs


@pytest.fixture(scope="module")
def many():
    rng, n = np.random.default_rng(1), 40_000
    table = pd.DataFrame(rng.normal(size=(n, 40))).add_prefix("t")
    labels = {name: rng.integers(count, size=n) for name, count in {"a": 8000, "b": 8000}.items()}
    return table.assign(w=rng.poisson(2, n), id=np.arange(n), family=np.arange(n) % 900, **labels)


@contextmanager
def memory_capped(more):
    import resource

    before = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + more, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux holds a process to a cap on memory")
@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: fs.mixed(t, "t0 ~ C(family)"), "C.family. the design has 900 columns"),
        (lambda t: fs.gradients(t, "w", ["t0"], covariates=["C(family)"]), "900 columns"),
        (lambda t: fs.gradients(t, "w", "t0..t39"), "Gamma, with 861 coefficients"),
        (lambda t: fs.mixed(t, "t0 ~ (1 | a) + (1 | b)"), "so crossed"),
        (lambda t: fs.mixed(t, "t0 ~ (bs(t1, df=45) | family)"), "46 random effects"),
    ],
)
def test_a_model_that_would_not_fit_in_memory(many, call, cause):
    fs.mixed(many.head(2000), "t0 ~ (1 | family)")  # its libraries load outside the cap
    with memory_capped(400_000_000), pytest.raises(fs.DataError, match=f"{cause}.* GB of"):
        call(many)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: fs.gradients(t, "w", ["t0"], by="id"), "40,000 groups"),
        (lambda t: fs.reaction_norms(t, "t0", "t1", "family", period="id"), "limit for periods"),
        (lambda t: fs.mixed(t, "t0 ~ C(id)"), "too many for a factor"),
    ],
)
def test_an_id_in_the_wrong_place(many, call, cause):
    with pytest.raises(fs.DataError, match=cause):
        call(many)


def test_a_stray_cell_far_from_the_table(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(1_000_000, 0, ["mass", "seeds"])
        sheet.write(1_000_001, 30, "checked")
    with pytest.raises(fs.DataError, match=r"row 1,000,002 and column 31.*stray cell"):
        fs.read_table(tmp_path / "far.xlsx")
