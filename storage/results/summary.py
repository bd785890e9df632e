"""From a stretch of any log, forward or replayed, to its block of results."""

import numpy as np
import pyarrow as pa

from ...engine.log import WindowRecord
from ...engine.units import MICRO, TICKS
from .blocks import Block
from .columns import Array, Stretch, is_among, numbers, places
from .execution import SUMS, Terms, fill_terms, order_terms, position_terms


def summarise(log: Stretch, start_s: int, windows: int, duration_s: int) -> Block:
    """The block of so many windows from `start_s` on. The log holds no record outside them."""
    rosters = {record.variants for record in log.windows}
    variants = {variant for roster in rosters for variant in roster}
    for table in (log.orders, log.fills, log.positions):
        variants.update(map(str, table["variant"].unique().to_pylist()))
    block = Block.blank(start_s, windows, sorted(variants))

    def cells_of(table: pa.Table) -> tuple[Array, Array]:
        return places(table["variant"], block.variants), (numbers(table, "window") - start_s) // duration_s

    pnl = block.cells["pnl"]
    running = {roster: places(pa.array(roster, pa.string()), block.variants) for roster in rosters}
    payouts = np.full((2, windows), np.nan)  # of Down and of Up
    for record in log.windows:
        at = (record.window - start_s) // duration_s
        pnl[running[record.variants], at] = 0
        _note_window(block, at, record, payouts)

    # Orders and positions count by themselves: a window that a crash cut short has no record.
    ordered, filled, held = cells_of(log.orders), cells_of(log.fills), cells_of(log.positions)
    pnl[ordered] = 0
    _note_positions(block, held, log.positions)

    seen = _seen(log, ordered, filled, windows)
    payout = numbers(log.fills, "payout") / MICRO
    # A fill from before a restart is never told its payout, but its window is.
    paid = payouts[is_among(log.fills, "side", "up").astype(int), filled[1]]
    _add(block, held[0], position_terms(log.positions))
    _add(block, ordered[0], order_terms(log.orders))
    _add(block, filled[0], fill_terms(log.fills, seen, np.where(np.isnan(payout), paid, payout)))
    block.sums[:, SUMS.index("windows")] = (~np.isnan(pnl)).sum(axis=1)
    return block


def _note_window(block: Block, at: int, record: WindowRecord, payouts: Array) -> None:
    # A run that only settled the window knows nothing of the prices that strategies saw in it.
    if record.price_source and (record.variants or not block.price_source[at]):
        block.price_source[at] = record.price_source
    if record.payout_up is not None and record.payout_down is not None:
        payouts[:, at] = record.payout_down / MICRO, record.payout_up / MICRO
        block.payout_up[at] = record.payout_up / MICRO


def _note_positions(block: Block, cells: tuple[Array, Array], positions: pa.Table) -> None:
    block.cells["pnl"][cells] = numbers(positions, "pnl") / MICRO
    block.cells["exposure"][cells] = (numbers(positions, "up") - numbers(positions, "down")) / MICRO
    block.cells["unsettled"][cells] = ~numbers(positions, "settled")
    for name in ("entry_ms", "exit_ms"):
        block.cells[name][cells] = numbers(positions, name) - numbers(positions, "window") * 1000


def _seen(log: Stretch, ordered: tuple[Array, Array], filled: tuple[Array, Array], windows: int) -> Array:
    """For each fill, the price in dollars that its order was decided on."""
    if not len(log.orders):
        return np.full(len(log.fills), np.nan)

    def keys(cells: tuple[Array, Array], number: Array) -> Array:
        return ((cells[0].astype(np.int64) * windows + cells[1]) << 32) + number

    orders, wanted = keys(ordered, numbers(log.orders, "number")), keys(filled, numbers(log.fills, "order"))
    order = np.argsort(orders)
    found = order[np.searchsorted(orders[order], wanted).clip(max=len(order) - 1)]
    return np.where(orders[found] == wanted, numbers(log.orders, "seen")[found] / TICKS, np.nan)


def _add(block: Block, rows: Array, terms: Terms) -> None:
    for name, values in terms:
        block.sums[:, SUMS.index(name)] = np.bincount(rows, values, minlength=len(block.sums))
