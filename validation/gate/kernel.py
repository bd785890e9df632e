"""The compiled loops: the one pass that all running evidence comes from, and the filter for regimes."""

# pyright: reportUnknownMemberType=false, reportUntypedFunctionDecorator=false, reportMissingTypeStubs=false

import numba
import numpy as np
from numpy.typing import NDArray

# Shares of capital staked per `max_loss`. The smallest suit long shots, whose wins are many times
# `max_loss`; the largest suit favourites and small stakes. A bet of 1 would be ruined by one full loss.
BETS = np.array([0.005, 0.01, 0.02, 0.04, 0.08, 0.16, 0.32, 0.6, 0.95])
BLOCK_ROWS = 12
# How fast each measure of persistence forgets, per block: over 3 and 12 hours of 5-minute windows.
DECAYS = np.exp(-1 / np.array([3.0, 12.0]))
# Counting a still larger win as this keeps every product finite, and can only lower the evidence.
_MAX_WIN = 1e6

# The rows of the state, which has one column per variant.
WINDOWS, TRADES, WINS, TOTAL, SQUARES, WORST, BEST = range(7)
BLOCK_TOTAL, BLOCK_TRADES = 7, 8
CAPITAL = 9
LOG_CAPITAL = CAPITAL + len(BETS)
# Sums of products of block totals (x) and block trade counts (n) with their own decayed pasts.
PAST_X, PAST_N, XX, XN, NN = (LOG_CAPITAL + len(BETS) + k * len(DECAYS) for k in range(5))
STATE_ROWS = NN + len(DECAYS)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def close_block(state: NDArray[np.float64]) -> None:
    totals, trades = state[BLOCK_TOTAL], state[BLOCK_TRADES]
    for k in range(len(DECAYS)):
        past_x, past_n = state[PAST_X + k], state[PAST_N + k]
        xx, xn, nn = state[XX + k], state[XN + k], state[NN + k]
        for j in range(len(totals)):
            x, n = totals[j], trades[j]
            xx[j] += x * (x + 2 * past_x[j])
            xn[j] += x * (n + past_n[j]) + n * past_x[j]
            nn[j] += n * (n + 2 * past_n[j])
            # The floor keeps a stopped variant's past from decaying into slow subnormal numbers.
            past_x[j] = DECAYS[k] * (past_x[j] + x) if past_n[j] + n > 1e-30 else 0.0
            past_n[j] = DECAYS[k] * (past_n[j] + n) if past_n[j] + n > 1e-30 else 0.0
    totals[:] = 0.0
    trades[:] = 0.0
    # Capital is multiplied up and moved into its logarithm only near the limits of a float: logs are slow.
    for k in range(len(BETS)):
        capital, logs = state[CAPITAL + k], state[LOG_CAPITAL + k]
        for j in range(len(capital)):
            if not 1e-100 < capital[j] < 1e100:
                logs[j] += np.log(capital[j])
                capital[j] = 1.0


@numba.njit(cache=True, nogil=True, error_model="numpy")
def absorb(
    state: NDArray[np.float64], pnl: NDArray[np.floating], max_loss: NDArray[np.float64], rows_before: int
) -> None:
    """Add `pnl`'s rows to `state` in place. Each inner loop is kept simple enough to be vectorised."""
    count = len(max_loss)
    x = np.empty(count)
    windows, trades, wins = state[WINDOWS], state[TRADES], state[WINS]
    total, squares, worst, best = state[TOTAL], state[SQUARES], state[WORST], state[BEST]
    block_total, block_trades = state[BLOCK_TOTAL], state[BLOCK_TRADES]
    for row in range(len(pnl)):
        results = pnl[row]
        for j in range(count):
            value = results[j] / max_loss[j]
            windows[j] += 1.0 if value == value else 0.0
            x[j] = value if value == value else 0.0
        for j in range(count):
            worst[j] = x[j] if x[j] < worst[j] else worst[j]
            best[j] = x[j] if x[j] > best[j] else best[j]
            x[j] = -1.0 if x[j] < -1.0 else (_MAX_WIN if x[j] > _MAX_WIN else x[j])
        for j in range(count):
            traded = 1.0 if x[j] != 0.0 else 0.0
            trades[j] += traded
            block_trades[j] += traded
            wins[j] += 1.0 if x[j] > 0.0 else 0.0
        for j in range(count):
            total[j] += x[j]
            block_total[j] += x[j]
            squares[j] += x[j] * x[j]
        for k in range(len(BETS)):
            capital, bet = state[CAPITAL + k], BETS[k]
            for j in range(count):
                capital[j] *= 1.0 + bet * x[j]
        if (rows_before + row + 1) % BLOCK_ROWS == 0:
            close_block(state)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def flipping_log_likelihood(
    totals: NDArray[np.float64], trades: NDArray[np.float64], swings: NDArray[np.float64], flip_chance: float
) -> float:
    """The best log likelihood, against no edge, of unit-variance trades whose mean flips between +-swing."""
    best = -np.inf
    for swing in swings:
        log_likelihood, positive = 0.0, 0.5
        for step in range(len(totals)):
            lean = swing * totals[step]
            other = np.exp(-2 * abs(lean))
            up, down = (positive, (1 - positive) * other) if lean > 0 else (positive * other, 1 - positive)
            log_likelihood += abs(lean) + np.log(up + down) - trades[step] * swing * swing / 2
            positive = flip_chance + (1 - 2 * flip_chance) * up / (up + down)
        best = max(best, log_likelihood)
    return best
