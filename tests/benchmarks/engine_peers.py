"""The peers' side of engine_speed.py, which runs this file in each peer's own environment.

Arguments: the job, a grid as JSON, and a file of rows for each window. Prints CPU seconds and filled orders.
The peers know one instrument, so buying Down is selling Up.
"""

import json
import sys
import time
from decimal import Decimal

import numpy as np

TRADE, ASK = 3, 1
LATENCY_NS, SECOND_NS = 450_000_000, 1_000_000_000


def hftbacktest(windows, grid):
    import hftbacktest as hft
    from numba import njit

    ioc, limit = hft.order.IOC, hft.LIMIT

    @njit
    def late_favourite(backtest, after_s, min_price):
        elapsed_s, traded = 0, False
        while backtest.elapse(SECOND_NS) == 0:
            elapsed_s += 1
            depth = backtest.depth(0)
            up = depth.best_bid + depth.best_ask >= 1
            ask = depth.best_ask if up else 1 - depth.best_bid
            if elapsed_s >= after_s and not traded and ask >= min_price - 1e-9:
                traded = True
                if up:
                    backtest.submit_buy_order(0, 1, depth.best_ask, round(10 / ask), ioc, limit, False)
                else:
                    backtest.submit_sell_order(0, 1, depth.best_bid, round(10 / ask), ioc, limit, False)
        return backtest.position(0) != 0

    def convert(rows):
        data, trade = np.zeros(len(rows), hft.event_dtype), rows["kind"] == TRADE
        kind = np.where(trade, hft.TRADE_EVENT, hft.DEPTH_EVENT)
        side = np.where((rows["side"] == ASK) == trade, hft.BUY_EVENT, hft.SELL_EVENT)
        data["ev"] = kind | side | hft.EXCH_EVENT | hft.LOCAL_EVENT
        data["exch_ts"], data["local_ts"] = rows["venue_ms"] * 1_000_000, rows["recv_ms"] * 1_000_000
        data["px"], data["qty"] = rows["price"] / 1000, rows["size"] / 1e6
        return data

    def run(tables, grid):
        began, filled = time.process_time(), 0
        for params in grid:
            for data in tables:
                asset = hft.BacktestAsset().data([data]).linear_asset(1.0).tick_size(0.01).lot_size(0.01)
                asset = asset.constant_order_latency(LATENCY_NS, 300_000_000).risk_adverse_queue_model()
                asset = asset.no_partial_fill_exchange().trading_value_fee_model(0, 0.01).roi_lb(0).roi_ub(1)
                backtest = hft.ROIVectorMarketDepthBacktest([asset])
                filled += late_favourite(backtest, params["after_s"], params["min_price"])
                backtest.close()
        return time.process_time() - began, filled

    tables = [convert(rows) for rows in windows]
    run(tables, grid[:1])
    return min(run(tables, grid) for _ in range(9 if len(grid) == 1 else 1))


def nautilus(rows, params, quoting):
    from nautilus_trader import model as m
    from nautilus_trader.backtest import BacktestEngine, BacktestEngineConfig
    from nautilus_trader.common import LoggerConfig
    from nautilus_trader.execution import ProbabilityPriceFeeModel, StaticLatencyModel
    from nautilus_trader.trading import Strategy

    name, usd = m.InstrumentId.from_str("UP.SIM"), m.Currency.from_str("USDC")
    buy, sell, start_ns = m.OrderSide.BUY, m.OrderSide.SELL, int(rows["recv_ms"][0]) * 1_000_000

    class Base(Strategy):
        def send(self, side, shares, price, **terms):
            order = self.order_factory.limit(name, side, m.Quantity(shares, 2), m.Price(price, 2), **terms)
            self.submit_order(order)
            return order.client_order_id

        def top(self):
            book = self.cache.order_book(name)
            bid, ask = book.best_bid_price(), book.best_ask_price()
            return (bid.as_double(), ask.as_double()) if bid and ask else None

    class EveryChange(Base):
        traded = False

        def on_start(self):
            self.subscribe_book_deltas(name, m.BookType.L2_MBP, managed=True)

        def on_book_deltas(self, deltas):
            if (
                deltas.ts_init - start_ns >= params["after_s"] * SECOND_NS
                and not self.traded
                and (top := self.top())
            ):
                side, price, cost = (buy, top[1], top[1]) if sum(top) >= 1 else (sell, top[0], 1 - top[0])
                if cost >= params["min_price"] - 1e-9:
                    self.traded = True
                    self.send(side, 10 / cost, price, time_in_force=m.TimeInForce.IOC)

    class Quoter(Base):
        def on_start(self):
            self.quotes = {}
            self.subscribe_book_at_interval(name, m.BookType.L2_MBP, 1000)

        def on_book(self, book):
            bid, ask = book.best_bid_price(), book.best_ask_price()
            if not (bid and ask):
                return
            mid, held = (bid.as_double() + ask.as_double()) / 2, float(self.portfolio.net_position(name))
            over = book.ts_last - start_ns >= params["until_s"] * SECOND_NS
            for side, sign in ((buy, 1), (sell, -1)):
                price = min(max(round(mid - sign * (params["half_spread"] + 0.004), 2), 0.01), 0.99)
                order = self.cache.order(self.quotes[sign]) if sign in self.quotes else None
                if order and not order.is_closed:
                    if over or abs(order.price.as_double() - price) > params["requote"] - 1e-9:
                        self.cancel_order(order.client_order_id)
                elif sign * held < 5 and not over:
                    self.quotes[sign] = self.send(side, 5, price, post_only=True)

    def convert(at, row):
        recv_ms, venue_ms, _, kind, side, _, price, size = row
        times = venue_ms * 1_000_000, recv_ms * 1_000_000
        price, shares = m.Price(price / 1000, 2), m.Quantity(size / 1e6, 2)
        if kind == TRADE:
            taker = m.AggressorSide.BUY if side == ASK else m.AggressorSide.SELL
            return m.TradeTick(name, price, shares, taker, m.TradeId(str(at)), *times)
        action = m.BookAction.UPDATE if size else m.BookAction.DELETE
        return m.OrderBookDelta(
            name, action, m.BookOrder(sell if side else buy, price, shares, 0), 128, at, *times
        )

    data = [convert(at, row) for at, row in enumerate(rows.tolist())]

    def run():
        engine = BacktestEngine(
            BacktestEngineConfig(logging=LoggerConfig(bypass_logging=True), run_analysis=False)
        )
        engine.add_venue(
            *(name.venue, m.OmsType.NETTING, m.AccountType.MARGIN, [m.Money(10_000, usd)]),
            book_type=m.BookType.L2_MBP,
            fee_model=ProbabilityPriceFeeModel(Decimal(0), Decimal("0.05")),
            latency_model=StaticLatencyModel(300_000_000 if quoting else LATENCY_NS),
            queue_position=quoting,
        )
        life, steps = (0, start_ns + 3600 * SECOND_NS), (m.Price(0.01, 2), m.Quantity(0.01, 2))
        engine.add_instrument(
            m.BinaryOption(name, name.symbol, m.AssetClass.ALTERNATIVE, usd, *life, 2, 2, *steps, 0, 0)
        )
        for kind in (m.OrderBookDelta, m.TradeTick):
            engine.add_data([item for item in data if isinstance(item, kind)])
        engine.add_strategy(Quoter() if quoting else EveryChange())
        began = time.process_time()
        engine.run()
        result = (
            time.process_time() - began,
            sum(order.filled_qty.as_double() > 0 for order in engine.cache.orders()),
        )
        engine.dispose()
        return result

    return min(run() for _ in range(3))


if __name__ == "__main__":
    job, grid, windows = sys.argv[1], json.loads(sys.argv[2]), [np.load(path) for path in sys.argv[3:]]
    if job == "hftbacktest":
        print(json.dumps(hftbacktest(windows, grid)))
    else:
        print(json.dumps(nautilus(windows[0], grid[0], quoting=job == "nautilus-quoter")))
