"""Adapters from other people's published recordings to the general files that papergate imports.

python tests/support/real_data.py DATA_FOLDER OUT_FOLDER [ticks-apr quotes-1s-jul ...]
"""

import gzip
import io
import json
import re
import sys
import tarfile
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd


def _ticks(source, days=None):
    """Each day's name and rows."""
    for archive in [source / f"{day}.tar.xz" for day in days] if days else sorted(source.glob("*.tar.xz")):
        tables = []
        with tarfile.open(archive) as members:
            for member in filter(tarfile.TarInfo.isfile, members):
                text = members.extractfile(member).read()
                winner = re.search(rb"# RESULT,winner=(Up|Down)", text)
                table = pd.read_csv(io.BytesIO(text), comment="#")
                tables.append(
                    table.assign(slug=Path(member.name).stem, outcome=winner and winner[1].decode())
                )
        yield archive.name.removesuffix(".tar.xz"), pd.concat(tables, ignore_index=True)


def ticks_apr(source, out, days=None):
    """A Parquet quote table for each day: no sizes, and the recorder's own outcomes."""
    out.mkdir(parents=True, exist_ok=True)
    for day, table in _ticks(source, days):
        table = table.rename(columns={"btc_price": "spot", "btc_oracle_ts": "spot_time"})
        columns = ["slug", "timestamp", "up_bid", "up_ask", "spot", "spot_time", "outcome"]
        table.reindex(columns=columns).to_parquet(out / f"{day}.parquet", index=False)
    return out


def quotes_1s_jul(source, out, windows=None):
    """One gzipped CSV quote table, with sizes, each quote's own time and the price to beat."""
    rows = []
    for path in sorted(source.glob("*.json.gz"))[:windows]:
        events = json.loads(gzip.decompress(path.read_bytes()))["rows"]
        outcome = next((event["settled"] for event in events if event["event"] == "gamma_settlement"), None)
        for tick in (event for event in events if event["event"] == "forecast_tick"):
            quote, features = tick.get("quotes") or {}, tick.get("features") or {}
            age_ms = features.get("chainlink_event_age_ms")
            rows.append(
                {
                    "slug": path.name.removesuffix(".json.gz"),
                    "timestamp": tick["timestamp_ms"],
                    "up_bid": quote.get("up_best_bid"),
                    "up_ask": quote.get("up_best_ask"),
                    "up_bid_size": quote.get("up_bid_size"),
                    "up_ask_size": quote.get("up_ask_size"),
                    "quote_time": quote.get("up_exchange_timestamp_ms"),
                    "spot": features.get("chainlink_price"),
                    "spot_time": None if age_ms is None else tick["timestamp_ms"] - age_ms,
                    "price_to_beat": features.get("chainlink_open"),
                    "outcome": outcome,
                }
            )
    out.mkdir(parents=True, exist_ok=True)
    pd.DataFrame(rows).to_csv(out / "quotes.csv.gz", index=False)
    return out


def capture_line(received_ms, source, payload):
    """`payload` is JSON text."""
    return f'{{"received_ms":{received_ms},"source":"{source}","payload":{payload}}}\n'


def market_object(slug, up_id, down_id, winner=None):
    market = {
        "slug": slug,
        "conditionId": "0x" + "0" * 64,
        "outcomes": '["Up", "Down"]',
        "clobTokenIds": json.dumps([up_id, down_id]),
    }
    if winner:
        prices = '["1", "0"]' if winner == "Up" else '["0", "1"]'
        market |= {"closed": True, "umaResolutionStatus": "resolved", "outcomePrices": prices}
    return json.dumps(market)


def _main_token_is_up(books, token, quotes):
    """Nothing in the set says which token is which, so its prices are compared with the Up quotes."""
    sample = books[books.asset_id == token].iloc[::50]
    best = [(json.loads(raw)["asks"] or [{"price": 1}])[-1]["price"] for raw in sample.raw_data]
    if quotes is None or not len(quotes := quotes.dropna(subset="up_ask")):
        return False  # as in 117 of the 119 windows that can be judged
    up_ask, ask = np.interp(sample.timestamp, quotes.timestamp, quotes.up_ask), np.array(best, float)
    return np.abs(ask - up_ask).mean() < np.abs(1 - ask - up_ask).mean()


def _best_levels(raw, depth):
    book = msgspec.json.decode(raw, type=dict[str, msgspec.Raw])
    for side in ("bids", "asks"):
        book[side] = msgspec.json.decode(book[side], type=list[msgspec.Raw])[-depth:]
    return msgspec.json.encode(book).decode()


def l2_books_apr(source, out, windows=slice(None), depth=None):
    """A capture for each window, and a table that gives only the outcomes that `ticks-apr` claims.

    Books: "Polymarket BTC Orderbook Dataset", (c) 2026 CronosVirus00, CC BY 4.0.
    """
    out.mkdir(parents=True, exist_ok=True)
    days = ("2026-04-13", "2026-04-14", "2026-04-16")
    paths = sorted(source.glob("*.parquet"))[windows]
    slugs = {path.stem for path in paths}
    ticks = pd.concat(table[table.slug.isin(slugs)] for _, table in _ticks(source.parent / "ticks-apr", days))
    quotes = dict(iter(ticks.groupby("slug")))
    for path in paths:
        books = pd.read_parquet(path)
        main, other = [*(token for token, _ in Counter(books.asset_id).most_common()), f"other-{path.stem}"][
            :2
        ]
        ids = (main, other) if _main_token_is_up(books, main, quotes.get(path.stem)) else (other, main)
        received_ms = (books.timestamp * 1000).round().astype("int64").tolist()
        frames = [_best_levels(raw, depth) if depth else raw for raw in books.raw_data.tolist()]
        with gzip.open(out / f"{path.stem}.jsonl.gz", "wt", compresslevel=1) as file:
            file.write(capture_line(received_ms[0], "gamma", market_object(path.stem, *ids)))
            file.writelines(map(capture_line, received_ms, ["market"] * len(books), frames))
    outcomes = ticks.dropna(subset="outcome").groupby("slug").head(1)
    outcomes[["slug", "timestamp", "up_bid", "up_ask", "outcome"]].to_csv(out / "outcomes.csv", index=False)
    return out


def raw_ws_burst(source, out):
    """One capture of the unfiltered socket. Its times are whole seconds."""
    out.mkdir(parents=True, exist_ok=True)
    lines = [
        json.loads(line)
        for line in gzip.decompress((source / "market-ws.jsonl.gz").read_bytes()).splitlines()
    ]
    with (out / "burst.jsonl").open("w") as file:
        for market in json.loads((source / "markets.json").read_text()).values():
            payload = market_object(market["slug"], market["upTokenId"], market["downTokenId"])
            file.write(capture_line(lines[0]["capturedAt"] * 1000, "gamma", payload))
        file.writelines(
            capture_line(x["capturedAt"] * 1000, "market", json.dumps(x["payload"])) for x in lines
        )
    return out


def chainlink_day(source, out):
    """A capture of Gamma market objects, each received a minute after its end: outcomes, and no book."""
    out.mkdir(parents=True, exist_ok=True)
    with gzip.open(next(source.glob("*markets*"))) as markets, (out / "markets.jsonl").open("w") as file:
        for market in map(json.loads, markets):
            file.write(capture_line((market["end_sec"] + 60) * 1000, "gamma", json.dumps(market["raw"])))
    return out


def official_outcomes(source):
    """What an Up share paid, by window start, from January to March."""
    table = pd.read_csv(source / "btc_5m_enriched.csv.gz")
    starts = table.timestamp
    if not pd.api.types.is_numeric_dtype(starts):
        starts = pd.to_datetime(starts, utc=True).dt.as_unit("s").astype("int64")
    return dict(zip(starts.tolist(), (table.outcome.str.lower() == "up").astype(float).tolist(), strict=True))


ADAPTERS = {
    "quotes-1s-jul": quotes_1s_jul,
    "ticks-apr": ticks_apr,
    "raw-ws-burst": raw_ws_burst,
    "chainlink-day": chainlink_day,
    "l2-books-apr": l2_books_apr,
}

if __name__ == "__main__":
    data, folder, *names = sys.argv[1:]
    for name in names or ADAPTERS:
        print(ADAPTERS[name](Path(data) / name, Path(folder) / name), flush=True)
