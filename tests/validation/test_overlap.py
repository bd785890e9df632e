import numpy as np
import pytest

from papergate.validation import cscv, label_overlap, overlap_within, walk_forward

WINDOW_MS = 300_000


def labels_lasting(windows, rows):
    entries = np.arange(rows) * WINDOW_MS
    return entries + 1000, entries + windows * WINDOW_MS


def test_consecutive_windows_entered_at_second_one_do_not_overlap():
    result = label_overlap(*labels_lasting(1, 50))
    assert (result.count, result.purged, result.labels) == (0, False, 50)
    assert "skipped" in result.summary


def test_an_entry_before_the_open_overlaps_the_window_before():
    result = label_overlap([0, 290_000, np.nan, 900_000], [300_000, 600_000, np.nan, 1_200_000])
    assert (result.count, result.purged, result.labels, result.embargo_ms) == (2, True, 3, 305_000)


@pytest.mark.parametrize("seed", range(20))
def test_counts_match_comparing_every_pair(seed):
    rng = np.random.default_rng(seed)
    entries = rng.integers(0, 60, 40)
    exits = entries + rng.integers(0, 2 + seed, 40)
    window, variant = rng.integers(0, 3, (2, 40))
    pairs = (entries[:, None] < exits) & (exits[:, None] > entries) & ~np.eye(40, dtype=bool)
    assert label_overlap(entries, exits).count == pairs.any(axis=1).sum()
    pairs &= (window[:, None] == window) & (variant[:, None] == variant)
    assert overlap_within(window, variant, entries, exits).count == pairs.any(axis=1).sum()


def test_no_positions_at_all():
    assert label_overlap([], []).count == overlap_within([], [], [], []).count == 0


def test_impossible_labels_are_refused():
    with pytest.raises(ValueError, match="Label 1"):
        label_overlap([0, 10], [5, 9])
    with pytest.raises(ValueError, match="each of the 100 rows"):
        cscv(np.ones((100, 2)), labels=labels_lasting(2, 99))


def leaking(seed, rows=640):
    """Edgeless variants whose results each sum the next 20 shocks, so that neighbours share 19 of them."""
    shocks = np.random.default_rng(seed).standard_normal((rows + 19, 50))
    return np.lib.stride_tricks.sliding_window_view(shocks, 20, axis=0).sum(axis=2)


def test_purge_removes_a_leak_planted_with_20_step_labels():
    labels = labels_lasting(20, 640)
    leaky, purged = np.transpose(
        [[cscv(leaking(seed), 10, given).pbo for given in (None, labels)] for seed in range(150)]
    )
    standard_error = purged.std() / np.sqrt(len(purged))
    assert leaky.mean() < 0.5 - 3 * standard_error
    assert purged.mean() == pytest.approx(0.5, abs=2 * standard_error)


@pytest.mark.slow
def test_purge_removes_the_leak_from_walk_forward():
    labels = labels_lasting(20, 320)
    leaky, purged = np.transpose(
        [
            [walk_forward(leaking(seed, 320), anchored=False, labels=given).pnl for given in (None, labels)]
            for seed in range(300)
        ]
    )
    standard_error = purged.std() / np.sqrt(len(purged))
    assert leaky.mean() > 5 * standard_error
    assert abs(purged.mean()) < 3 * standard_error


def test_purge_changes_nothing_without_overlap():
    pnl, labels = leaking(0), labels_lasting(1, 640)
    np.testing.assert_array_equal(cscv(pnl, 8, labels).fan, cscv(pnl, 8).fan)
    assert cscv(pnl, 8, labels).purged_windows == 0
    assert walk_forward(pnl, labels=labels).spans == walk_forward(pnl).spans


def test_labels_that_purge_everything_give_a_reason():
    assert "purging" in cscv(leaking(0), 8, labels_lasting(600, 640)).reason
