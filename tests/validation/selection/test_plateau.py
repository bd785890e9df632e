from itertools import product

import numpy as np
import pytest

from papergate.validation import Grid, plateau

POINTS = [{"after_s": a, "price": p} for a, p in product([180, 210, 240, 1000], [0.7, 0.8, 0.9])]
HILL = np.array([[1, 2, 1], [6, 10, 8], [3, 7, 2], [0, 1, 0]], float)


def test_a_hill_in_full_whatever_the_order():
    order = np.random.default_rng(0).permutation(12)
    result = plateau(HILL.ravel()[order], Grid.of([POINTS[index] for index in order]))
    assert (result.is_plateau, result.on_edge) == (True, ())
    assert sorted(order[list(result.neighbours)]) == [1, 3, 5, 7]
    assert (result.minimum, result.median, result.maximum, result.spread) == (2, 6.5, 8, 6)
    heat = result.heat_map
    assert (heat.x, heat.y, heat.x_values, heat.winner) == ("after_s", "price", (180, 210, 240, 1000), (1, 1))
    np.testing.assert_array_equal(heat.scores, HILL.T)


def test_knife_edges():
    assert plateau(np.where(HILL == 10, 14, HILL).ravel(), POINTS).is_plateau is False
    assert plateau(np.where(HILL == 10, 10, np.nan).ravel(), POINTS).is_plateau is False
    assert plateau(np.full(12, -1.0), POINTS).is_plateau is False


def test_a_corner_is_flagged():
    result = plateau(HILL.ravel(), POINTS, variant=0)
    assert (result.neighbours, result.on_edge) == ((1, 3), ("after_s", "price"))


def test_text_and_switches_are_held_fixed():
    points = [
        {"side": s, "hedge": h, "n": n} for s, h, n in product(["up", "down"], [True, False], [1, 2, None])
    ]
    result = plateau([5, 4] + [0] * 10, points)
    assert result.neighbours == (1,)
    assert result.heat_map.x == "n"


def test_reasons():
    assert "one step" in plateau([1.0], [{}]).reason
    assert "one step" in plateau([1.0, 2.0], [{"side": "up"}, {"side": "down"}]).reason
    assert "no score" in plateau(np.full(12, np.nan), POINTS).reason
    assert "no score" in plateau([], []).reason
    with pytest.raises(ValueError, match="equally long"):
        plateau([1.0], POINTS)
