"""A list of the venue's results, for auditing a log of windows that the home has not recorded."""

from pathlib import Path
from typing import Final

import numpy as np

from ....engine.errors import UserError
from ....engine.series import Series
from .. import windows
from ..columns import known_keys, listed, match_columns
from ..tables import read_table
from .roles import FLAGS, NAMES, SIDES

_NAMES: Final = {
    "slug": "market_slug event_slug",
    "window_start": f"{NAMES['window_start']} timestamp",
    "outcome": NAMES["outcome"],
}


def read_outcomes(path: Path, series: Series) -> dict[int, float]:
    """What an Up share paid, by window start. A blank outcome is passed over."""
    table = read_table(path, known_keys(_NAMES, {}))
    found = match_columns(path, table.columns, _NAMES, {})
    if "outcome" not in found or len(found) == 1:
        raise UserError(
            f"{path}: a list of outcomes needs the columns slug (or window_start) and outcome; this has "
            f"{listed(table.columns)}. Rename them."
        )
    if "slug" in found:
        starts = windows.from_slugs(table, found["slug"], series)
    else:
        starts = windows.from_times(table, found["window_start"], series)
    up = table.choices(found["outcome"], SIDES | FLAGS)
    known = (starts != windows.OTHER) & ~np.isnan(up)
    payouts = dict(zip(starts[known].tolist(), up[known].tolist(), strict=True))
    last = np.array([payouts.get(start_s, np.nan) for start_s in starts.tolist()])
    table.refuse(
        known & (up != last), found["outcome"], "is contradicted by a later row. Remove the wrong one."
    )
    return payouts
