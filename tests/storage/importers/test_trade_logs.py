import random
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from papergate.engine.errors import UserError
from papergate.storage.importers.trade_logs import read_outcomes, read_trade_logs
from support.needs import shared_path
from support.real_data import official_outcomes
from support.streams import SERIES

W = 1_783_386_300  # July 2026: the fee is 0.07 * p * (1 - p) a share
NAN = np.nan


def check(tmp_path, text, renames=None, official=None):
    """W0, W1... stand for consecutive slugs."""
    for n in range(9):
        text = text.replace(f"W{n}", SERIES.slug(W + 300 * n))
    (tmp_path / "log.csv").write_text(text.replace(" | ", "\n"))
    return audited([tmp_path / "log.csv"], renames, official)


def audited(paths, renames=None, official=None):
    log = read_trade_logs(paths, SERIES, renames, official)
    assert log.logged_pnl_usd + sum(f.change_usd for f in log.findings) == pytest.approx(log.pnl_usd)
    assert log.trades.pnl.sum() == pytest.approx(log.pnl_usd)
    assert np.all(np.nan_to_num(log.pnl) >= -log.max_loss)
    return log


def found(log):
    return {f.kind: (f.count, round(f.change_usd, 3)) for f in log.findings if f.kind != "unchecked_outcomes"}


def test_the_matrix_has_a_row_for_every_window_and_blanks_outside_a_variants_span(tmp_path):
    log = check(
        tmp_path,
        "slug,strategy,side,price,shares,fee,outcome | W0,a,Up,0.5,10,0.1,Up | W0,a,Down,0.4,5,0.1,Up"
        " | W2,a,Down,0.8,10,0.1,Up | W1,b,Up,0.9,10,0.1,Up | eth-updown-5m-1783386300,b,Up,0.9,10,0.1,Up",
    )
    assert log.variants == ("a", "b") and log.windows.tolist() == [W, W + 300, W + 600]
    np.testing.assert_allclose(log.pnl, [[2.8, NAN], [0, 0.9], [-8.1, NAN]])
    assert log.max_loss.tolist() == [8.1, 9.1] and log.max_loss_known  # b has not met its loss yet
    assert found(log) == {"other_markets": (1, 0)}
    assert {r.column: r.role for r in log.readings}["strategy"] == "variant"


@pytest.mark.parametrize(
    ("columns", "cells", "pnl", "findings"),
    [
        ("pnl", "50", 48.25, {"fees_left_out": (1, -1.75)}),
        ("pnl", "48.25", 48.25, {}),
        ("pnl,fee", "50,0", 48.25, {"fees_left_out": (1, -1.75)}),
        ("pnl,fee", "50,1", 49, {"fees_left_out": (1, -1)}),
        ("pnl,liquidity", "50,MAKER", 50, {}),
        ("cost", "51.75", 48.25, {}),
        ("cost,fee", "51.75,1.75", 48.25, {}),
        ("cost,fee", "50,1.75", 48.25, {}),
        ("pnl,fee", "100,1.75", 48.25, {"wrong_profit": (1, -51.75)}),
        ("pnl,exit_price", "10,0.6", 6.57, {"fees_left_out": (1, -3.43)}),
    ],
)
def test_a_fee_is_charged_exactly_once(tmp_path, columns, cells, pnl, findings):
    log = check(tmp_path, f"slug,side,price,shares,outcome,{columns} | W0,Up,0.5,100,Up,{cells}")
    assert log.pnl_usd == pytest.approx(pnl) and found(log) == findings


def test_open_positions_count_at_the_official_outcome_or_at_their_worst(tmp_path):
    text = "slug,side,price,shares,fee,outcome,pnl | W0,Up,.5,10,.1,Up,4.9"
    text += " | W1,Up,.5,10,.1,, | W2,Up,.5,10,.1,,0"
    log = check(tmp_path, text, official={W + 300: 1.0})
    np.testing.assert_allclose(log.pnl[:, 0], [4.9, 4.9, -5.1])
    assert log.logged_pnl_usd == 4.9 and found(log) == {"open_positions": (2, -0.2)}


def test_a_false_win_is_found_from_the_profit_alone(tmp_path):
    log = check(tmp_path, "slug,side,price,shares,fee,pnl | W0,Up,.5,10,.1,4.9", official={W: 0.0})
    assert found(log) == {"wrong_outcomes": (1, -10)}
    assert log.findings[0].examples == ("log.csv, line 2: +4.90 becomes -5.10",)


def test_equal_trades_at_different_times_are_no_repeats_and_labels_end_with_the_window(tmp_path):
    times = [(10, 450), (20, 40), (20, 40)]
    log = check(
        tmp_path, "slug,pnl,entry_time,exit_time" + "".join(f" | W0,1,{W + a},{W + b}" for a, b in times)
    )
    assert found(log) == {"repeated_settlements": (1, -1), "unchecked_profit": (2, 0)}
    assert (log.trades.entry_ms // 1000 - W).tolist() == [10, 20]
    assert (log.trades.exit_ms // 1000 - W).tolist() == [300, 40]
    assert not log.max_loss_known


def test_fills_are_netted_into_positions(tmp_path):
    text = (
        "slug,action,side,price,shares,fee | W0,buy,up,.5,10,.1 | W0,sell,up,.6,10,.1"
        " | W1,buy,down,.3,10,.1 | W1,sell,down,.5,4,.1 | W2,sell,up,.9,50,.1 | W3,buy,up,.5,2,0"
    )
    log = check(tmp_path, text, official={W + 300: 0.0})
    np.testing.assert_allclose(log.pnl[:, 0], [0.8, 4.8, 0, -1])
    assert found(log) == {"incomplete_positions": (1, -44.9), "open_positions": (2, 6)}


@pytest.mark.parametrize(("sale", "pnl"), [("", 6.9), (" | W0,down,.5,4,.1,sell,2,False,1", 4.8)])
def test_exported_fills_settle_at_their_payout(tmp_path, sale, pnl):
    text = "slug,side,price,shares,fee,action,usd,maker,payout | W0,down,.3,10,.1,buy,3,False,1"
    log = check(tmp_path, text + sale)
    assert log.logged_pnl_usd == pytest.approx(pnl) and found(log) == {}


def test_a_buy_that_no_result_answers_is_not_dropped(tmp_path):
    text = "slug,side,outcome,price,size,fee,pnl | W0,BUY,Up,.5,10,.1, | W0,SELL,Up,.6,10,.1,.8"
    text += " | W1,BUY,Up,.5,10,.1,"
    np.testing.assert_allclose(check(tmp_path, text).pnl[:, 0], [0.8, -5.1])


@pytest.mark.parametrize("first", ["window_start", "", "timestamp"])
def test_a_table_of_windows_by_variants_keeps_its_blanks(tmp_path, first):
    log = check(tmp_path, f"{first},fast,slow,remarks | {W + 600},0,-2,day 2 | {W},1.5,,")
    np.testing.assert_array_equal(log.pnl, [[1.5, NAN], [NAN, NAN], [0, -2]])
    assert log.variants == ("fast", "slow") and not log.max_loss_known


def test_several_files_are_several_variants(tmp_path):
    pd.DataFrame({"window_start": [W], "profit": [2.0]}).to_parquet(tmp_path / "b.parquet")
    pd.DataFrame({"slug": [SERIES.slug(W)], "PnL": [1.0]}).to_json(
        tmp_path / "a.jsonl.gz", orient="records", lines=True
    )
    log = audited([tmp_path])
    assert log.variants == ("a", "b") and log.pnl.tolist() == [[1, 2]]


@pytest.mark.parametrize(
    ("title", "time", "start"),
    [
        ("December 31, 11:55PM-12:00AM", "2027-01-03T00:00Z", "2027-01-01T04:55Z"),
        ("November 1, 1:30AM-1:35AM", "2026-11-01T05:31Z", "2026-11-01T05:30Z"),
        ("November 1, 1:30AM-1:35AM", "2026-11-01T06:31Z", "2026-11-01T06:30Z"),
    ],
)
def test_a_title_takes_its_year_and_its_hour_from_the_rows_time(tmp_path, title, time, start):
    others = (
        f'"Bitcoin Up or Down - May 1, 1:30AM-1:45AM ET",1,{time} | "Solana Up or Down - {title} ET",1,{time}'
    )
    log = check(tmp_path, f'question,pnl,time | "Bitcoin Up or Down - {title} ET",1,{time} | {others}')
    assert log.windows.tolist() == [datetime.fromisoformat(start).timestamp()]
    assert found(log)["other_markets"] == (2, 0)


@pytest.mark.parametrize(
    ("text", "message", "cure"),
    [
        (f"time,pnl | {W + 7},1", "no column tells which window", {"window_start": "time"}),
        (
            "slug,side,price,shares,outcome | W0,Down,.5,2,1",
            "Up won or that the trade won",
            {"won": "outcome"},
        ),
        ("slug,side,gain | W0,Up,1", "cannot tell what its trades made", {"pnl": "gain"}),
        ("slug,pnl | btc-updown-15m-1783386000,1", "none of its 1 rows.*5 minutes", None),
        ("slug,side,price,shares,outcome | W0,Up,55,2,Up", "line 2, column 'price'", None),
        ("slug,side,price,shares,outcome | W0,Up,.5,2,Up | W1,Upp,.5,2,Up", "line 3, column 'side'", None),
        ("slug,pnl | W0,1 | W1, | W2,1", "line 3, column 'pnl'", None),
        ("slug,pnl | W0,1 | ,1", "line 3, column 'slug'", None),
        ("slug,a,b | W0,1,2 | W0,1,3", "line 3.*repeats a window", None),
    ],
)
def test_refusals_give_the_reason_and_a_cure_that_works(tmp_path, text, message, cure):
    with pytest.raises(UserError, match=f"log.csv.*{message}"):
        check(tmp_path, text)
    if cure:
        assert check(tmp_path, text, cure).logged_pnl_usd == 1


@pytest.mark.parametrize("seed", range(5))
def test_the_audit_recovers_the_truth_from_a_log_with_planted_lies(tmp_path, seed):
    draw, rows, official, truth = random.Random(seed), [], {}, 0.0
    for start_s in range(W, W + 300 * 60, 300):
        price, shares, won = draw.randint(5, 95) / 100, draw.randint(20, 200), draw.randint(0, 1)
        fee, official[start_s] = 0.07 * price * (1 - price) * shares, float(won)
        truth += shares * (won - price) - fee
        lie = draw.choice(["none", "no fee", "false win", "inflated", "twice"])
        claimed = 1 if lie == "false win" else won
        pnl = shares * (claimed - price) - fee * (lie != "no fee") + 9 * (lie == "inflated")
        rows += [f"{start_s},9,Up,{price},{shares},{claimed},{pnl}"] * (1 + (lie == "twice"))
    header = "window_start,entry_s,side,price,shares,won,pnl"
    log = check(tmp_path, "\n".join([header, *rows]), official=official)
    assert log.pnl_usd == pytest.approx(truth, abs=0.01)


@pytest.fixture(scope="module")
def official():
    return official_outcomes(shared_path("data/outcomes"))


def real(pattern, renames=None, official=None):
    return audited(sorted(shared_path("data").glob(pattern)), renames, official)


def test_the_live_bots_repeated_settlements_are_found():
    log = real("logs-live-fak/*.gz")
    assert (round(log.logged_pnl_usd, 4), len(log.trades), log.traded_windows) == (12.4841, 95, 95)
    assert found(log)["repeated_settlements"] == (128 - 95, round(9.0841 - 12.4841, 3))
    assert log.max_loss_known


@pytest.mark.parametrize(
    ("name", "trades", "wins", "pnl", "wrong"),
    [
        ("results_v1.0_20260218", 225, 203, 28.91, 3),
        ("results", 179, 168, 115.77, 5),
        ("live_results_pre_v1.1", 8, 6, 493.64, 1),
        ("live_results", 22, 17, 2.43, 0),
    ],
)
def test_the_paper_and_live_logs_and_their_false_results(official, name, trades, wins, pnl, wrong):
    log = real(f"logs-paper-and-live/sniper_5m_{name}.json.gz", official=official)
    assert (len(log.trades), np.sum(log.trades.logged_pnl > 0), round(log.logged_pnl_usd, 2)) == (
        trades,
        wins,
        pnl,
    )
    assert found(log).get("wrong_outcomes", (0,))[0] == wrong
    assert found(log)["fees_left_out"][0] == trades
    if pnl > 400:
        assert "+495.00 becomes -5.00" in log.findings[0].examples[0] and log.pnl_usd < 0


def test_the_eleven_strategies():
    log = real("logs-multi-strategy/joined*")
    assert (len(log.trades), log.traded_windows, len(log.variants), log.trades.won.sum()) == (
        3088,
        924,
        11,
        1720,
    )
    assert log.pnl_usd == pytest.approx(-6910.51, abs=0.01) and found(log) == {}
    assert {log.variants[at] for at in np.flatnonzero(np.nansum(log.pnl, 0) > 0)} == {"reversal", "reversal2"}
    assert round(real("logs-multi-strategy/joined*", {"pnl": "pnl_ledger"}).logged_pnl_usd, 2) == -6989.57


def test_a_bots_state_file():
    log = real("logs-multi-strategy/state*")
    assert log.variants == ("loose", "capless", "calm", "strict")
    assert np.bincount(log.trades.variant).tolist() == [250, 100, 52, 1]
    assert np.nansum(log.logged_pnl, 0).round(2).tolist() == [49.92, -182.57, -448.36, 19.40]
    assert found(log)["open_positions"][0] == 6


def test_the_maker_log_with_no_sizes(official):
    log = real("logs-live-maker/*.gz", official=official)
    assert (len(log.trades), np.sum(log.trades.logged_pnl > 0), found(log)["wrong_outcomes"][0]) == (
        226,
        114,
        15,
    )


def test_the_april_paper_profit_does_not_survive_its_fees():
    log = real("logs-paper-apr/*.gz")
    assert (len(log.trades), log.trades.won.sum(), round(log.logged_pnl_usd, 2)) == (1019, 909, 54.60)
    price = log.trades.price
    assert log.pnl_usd == pytest.approx(54.60 - np.sum(10 * 0.072 * price * (1 - price)), abs=0.01)
    assert log.pnl_usd < 0


def test_the_venues_history_export(official):
    log = real("account-exports/*.csv", official=official)
    assert log.traded_windows == 16
    assert np.sum(log.trades.price * log.trades.shares) == pytest.approx(183.744479)
    assert log.logged_pnl_usd == pytest.approx(209.210160 + 48.051578 - 183.744479)
    assert np.all(log.trades.entry_ms // 300_000 * 300 == log.windows[log.trades.row])


def test_the_venues_activity_page(official):
    log = real("account-exports/*.json.gz", official=official)
    assert log.logged_pnl_usd == pytest.approx(363.5062 - 414.1392, abs=1e-4)
    assert log.traded_windows + found(log)["incomplete_positions"][0] == 116
    assert found(log)["other_markets"][0] == 499 - 149 - 117
    assert "wrong_outcomes" not in found(log)  # real redemptions agree with the official list


@pytest.mark.parametrize(
    "slug", ["btc-updwn-5m-1783386300", "xW1", "btc-updown-5m-", "btc-updown-", "#REF!", "17"]
)
def test_a_loss_does_not_vanish_behind_a_garbled_slug(tmp_path, slug):
    with pytest.raises(UserError, match=r"line 3, column 'slug'.*names neither"):
        check(tmp_path, f"slug,pnl | W0,1 | {slug},-9")


def test_real_slugs_of_other_markets_are_left_out(tmp_path):
    slugs = ["btc-updown-15m-1783386000", "bitcoin-up-or-down-july-7-3pm-et", "nba-lal-bos-2026-01-05"]
    log = check(tmp_path, "slug,pnl | W0,1" + "".join(f" | {slug},-9" for slug in slugs))
    assert log.pnl_usd == 1 and found(log)["other_markets"] == (3, 0)


def test_equal_rows_with_no_time_are_read_in_the_way_that_gives_less(tmp_path):
    rows = " | W0,a,-5 | W0,a,-5 | W1,a,1 | W1,a,1 | W0,b,5 | W0,b,5 | W1,b,-1 | W1,b,-1"
    log = check(tmp_path, f"slug,variant,pnl{rows}")
    assert log.pnl.sum(0).tolist() == [-8, 4]
    assert (found(log)["possible_repeats"], found(log)["repeated_settlements"]) == ((2, 0), (2, -4))
    assert check(tmp_path, "slug,order_id,pnl | W0,x,-5 | W0,x,-5").pnl_usd == -5


@pytest.mark.parametrize(
    ("column", "window", "exit_s", "end_s"),
    [("window_start", W, 900, 900), ("window_start", W, 925, 300), ("slug", "W0", 900, 300)],
)
def test_only_a_longer_contract_has_a_label_past_its_window(tmp_path, column, window, exit_s, end_s):
    log = check(tmp_path, f"{column},pnl,exit_time | {window},1,{W + exit_s}")
    assert log.trades.exit_ms.tolist() == [(W + end_s) * 1000]


def test_the_false_win_is_pointed_out_with_no_outcomes_and_corrected_with_a_list():
    pattern = "logs-paper-and-live/*pre_v1.1*"
    (outsized,) = (it for it in real(pattern).findings if it.kind == "outsized_wins")
    assert outsized.examples[0].endswith("+495.00")
    log = real(pattern, official=read_outcomes(shared_path("data/outcomes/btc_5m_enriched.csv.gz"), SERIES))
    assert found(log)["wrong_outcomes"] == (1, -500) and "outsized_wins" not in found(log)


def test_a_list_of_outcomes_may_not_contradict_itself(tmp_path):
    (path := tmp_path / "results.csv").write_text(f"window_start,winner\n{W},Up\n{W + 300},\n{W},up\n")
    assert read_outcomes(path, SERIES) == {W: 1}
    path.write_text(f"window_start,winner\n{W},Up\n{W},Down\n")
    with pytest.raises(UserError, match=r"line 2.*contradicted"):
        read_outcomes(path, SERIES)
