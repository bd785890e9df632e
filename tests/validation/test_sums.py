import doctest
import importlib
import pkgutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from papergate import validation as v


@pytest.fixture
def gappy():
    rng = np.random.default_rng(0)
    pnl = rng.standard_normal((503, 7))
    pnl[rng.random(pnl.shape) < 0.2] = np.nan
    pnl[100:160] = np.nan
    pnl[:300, 6] = np.nan
    return pnl


@pytest.mark.parametrize(
    "form", [np.array, np.asfortranarray, np.float32, lambda x: pd.DataFrame(x, dtype="Float64")]
)
def test_moments_match_pandas_in_any_layout(gappy, form):
    sums, table = v.BlockSums.of(form(gappy), rows=47), pd.DataFrame(gappy)
    assert sums.rows.sum() == 503
    assert sums.recorded.sum() == len(table.dropna(how="all"))
    np.testing.assert_array_equal(sums.losses.sum(axis=0), (table < 0).sum())
    np.testing.assert_array_equal(sums.moments.count, table.count())
    np.testing.assert_allclose(sums.moments.sharpe, table.mean() / table.std(), atol=1e-7)


def test_merging_equals_starting_afresh_when_a_variant_joins(gappy):
    old, new, whole = v.BlockSums.of(gappy[:288, :6]), v.BlockSums.of(gappy[288:]), v.BlockSums.of(gappy)
    merged = v.BlockSums.concat([old, new])
    for name in ("rows", "recorded", "count", "total", "squares", "losses"):
        np.testing.assert_allclose(getattr(merged, name), getattr(whole, name))
    np.testing.assert_allclose((whole[:3].moments + whole[3:].moments).sd, whole.moments.sd)


def test_a_variant_without_a_sharpe_says_why():
    pnl = np.array([[0, 0.03, np.nan, 1]] * 99 + [[0, 0.03, 1, 2]])
    moments = v.BlockSums.of(pnl).moments
    assert moments.best == 3
    assert list(moments.without_sharpe().values()) == [
        "never traded",
        "had the same result in every window",
        "ran for fewer than 2 windows",
    ]


OF_A_MATRIX = [v.cscv, v.pbo_noise, v.deflated_sharpe, v.reality_check, v.walk_forward]
OF_A_SERIES = [v.track_record, v.serial_correlation, v.bootstrap_interval]
USELESS = {
    "no windows": np.zeros((0, 3)),
    "one window": np.ones((1, 3)),
    "five windows": np.random.default_rng(0).standard_normal((5, 3)),
    "nothing recorded": np.full((400, 3), np.nan),
    "never traded": np.zeros((400, 3)),
    "constant": np.full((400, 3), 0.03),
    "no variants": np.zeros((400, 0)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", USELESS)
def test_useless_input_gets_a_reason_and_no_figures(name):
    pnl = USELESS[name]
    results = [diagnostic(pnl) for diagnostic in OF_A_MATRIX]
    results += [
        diagnostic(v.BlockSums.of(pnl)) for diagnostic in OF_A_MATRIX if diagnostic != v.deflated_sharpe
    ]
    results += [diagnostic(pnl[:, 0]) for diagnostic in OF_A_SERIES if pnl.shape[1]]
    for result in results:
        assert result.reason in result.summary
        assert result.null
        assert not any(value for key, value in vars(result).items() if key not in ("summary", "reason"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(40))
def test_awkward_mixtures_give_finite_figures_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(30, 400)
    kinds = [
        rng.standard_normal(rows),
        np.zeros(rows),
        np.full(rows, 0.03),
        np.where(rng.random(rows) < 0.02, -0.97, 0.03),
        np.where(rng.random(rows) < 0.02, 1.0, 0.0),
        rng.choice([-1.0, 1.0], rows),
    ]
    pnl = np.transpose([kinds[kind] for kind in rng.integers(len(kinds), size=rng.integers(1, 9))]).copy()
    for column in pnl.T:
        column[slice(*np.sort(rng.integers(-rows, 2 * rows, 2)).clip(0)) if rng.random() < 0.4 else []] = (
            np.nan
        )
    results = [diagnostic(pnl) for diagnostic in OF_A_MATRIX] + [each(pnl[:, 0]) for each in OF_A_SERIES]
    for result in results:
        assert "nan" not in result.summary.split()
        for key, value in vars(result).items():
            if key != "adjusted_p" and isinstance(value, float | np.ndarray | v.Sharpe):
                assert np.isfinite(getattr(value, "per_window", value)).all(), key


@pytest.mark.parametrize("diagnostic", OF_A_MATRIX + OF_A_SERIES)
def test_bad_input_is_refused(diagnostic):
    with pytest.raises(ValueError, match="infinite"):
        diagnostic(np.r_[np.inf, np.arange(99.0)])
    with pytest.raises(ValueError, match="numbers only"):
        diagnostic(pd.DataFrame({"slug": ["a", "b"], "pnl": [1.0, 2.0]}))
    with pytest.raises(ValueError, match="windows x variants"):
        diagnostic(np.zeros((2, 2, 2)))


@pytest.mark.parametrize("diagnostic", [v.cscv, v.deflated_sharpe, v.walk_forward, v.BlockSums.of])
def test_the_matrix_is_neither_copied_nor_changed(diagnostic):
    pnl = np.random.default_rng(0).standard_normal((60_000, 100), np.float32)
    pnl[::50] = np.nan
    diagnostic(pnl[:1000])
    tracemalloc.start()
    diagnostic(pnl)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pnl.nbytes / 2
    assert pnl.flags.writeable and np.isnan(pnl[::50]).all()


def test_importing_loads_nothing_heavy():
    code = "import sys, papergate.validation; print(*{'numba', 'numpy', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


def test_every_public_name_loads():
    assert all(getattr(v, name) for name in dir(v))
    assert not hasattr(v, "no_such_name")


def test_docstring_examples():
    names = [module.name for module in pkgutil.walk_packages(v.__path__, "papergate.validation.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 5
    assert not any(result.failed for result in results)
