import gzip
import io
import json

import numpy as np
import pandas as pd
import pytest

from papergate.engine.errors import UserError
from papergate.storage.importers import tables
from papergate.storage.importers.columns import key, match_columns, parse_renames

KNOWN = {"time", "price", "side"}
CLEAN = "time,price,side\n1776038400,0.5,Up\n1776038401.5,0.25,Down\n"
RECORDS = pd.read_csv(io.StringIO(CLEAN)).to_dict("records")
SAVED = {
    "clean.csv": CLEAN,
    "excel.CSV": "\ufeffsep=;\r\nMy trades\r\n\r\n"
    + CLEAN.translate({44: ";", 46: ",", 10: "\r\n"})
    + ";;\r\n",
    "tabs.txt": CLEAN.replace(",", "\t").upper(),
    "spaced.csv": CLEAN.replace(",", ", ").replace("\n", "\n  \n") + "# RESULT,winner=Up\n",
    "joined.csv": CLEAN.replace("Up\n", "Up\ntime,price,side\n").replace("0.5,", "$0.50,"),
    "trailing.csv": CLEAN.replace("\n", ",\r"),
    "iso.csv": "time,price,side\n2026-04-13 00:00:00,.5,up\n2026-04-12T20:00:01.5-04:00,2.5e-1,down\n",
    "us.csv": "time,price,side\n4/13/2026 12:00 AM,.5,up\n4/13/2026 12:00:01.5 AM,.25,down\n",
    "list.json": json.dumps(RECORDS, indent=1),
    "nested.json": json.dumps({"notes": [{"time": 1}], "bot": {"trades": RECORDS}}),
    "by-id.json": json.dumps({"a": RECORDS[0], "b": RECORDS[1]}),
    "columns.json": pd.DataFrame(RECORDS).to_json(),
    "lines.json": "\n\n".join(map(json.dumps, RECORDS)),
    "table.parquet": pd.DataFrame(RECORDS).to_parquet(),
}


def read(tmp_path, content, name="file.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return tables.read_table(tmp_path / name, KNOWN)


@pytest.mark.parametrize("zipped", [False, True])
@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_gives_the_same_table(tmp_path, name, zipped):
    data = SAVED[name] if isinstance(SAVED[name], bytes) else SAVED[name].encode()
    table = read(tmp_path, gzip.compress(data) if zipped else data, name + ".gz" * zipped)
    column = {key(column): column for column in table.columns}
    assert table.times_ms(column["time"]).tolist() == [1776038400000, 1776038401500]
    assert table.numbers(column["price"]).tolist() == [0.5, 0.25]
    assert table.choices(column["side"], {"up": 1, "down": 0}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,234.5", "2,000", "(3)", "−4", "n/a"], [1234.5, 2000, -3, -4, np.nan]),
        (["1.234,5", "2,000", "0,125"], [1234.5, 2, 0.125]),
    ],
)
def test_one_clear_cell_settles_what_a_comma_means(tmp_path, cells, expected):
    table = read(tmp_path, "price;side\n" + "".join(f"{cell};up\n" for cell in cells))
    np.testing.assert_array_equal(table.numbers("price"), expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\ntime;price\n\n1776038400;1,234\n", r"line 4, column 'price'.*thousands or decimals"),
        ("time;price\n1776038400;0,5\n1776038400;0.5\n", r"line 3.*decimals"),
        ("time,price\n1776038400,#REF!\n", r"line 2, column 'price': '#REF!' is not a number"),
        ("time,price\n1776038400,inf\n", "not a finite number"),
        ("time,price\n1776038400,1\n1776038400,0,5\n", "line 3: more cells"),
        ("Title\ntime,price\n1776038400,1\n1776038400,0,5,0,5\n", "line 4: more cells"),
        ("time,price\n01/02/2026 10:00,1\n", "day or its month first"),
        ("time,price\n2026-04-13 10:00 EST,1\n", "time zone"),
        ("time,price\n10:00:00,1\n", "is not a time"),
        ("time,price\n46125.5,1\n", "no likely time"),
        ("time,price\n", "no rows"),
        ("", "empty"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-12], "cannot be read"),
        (SAVED["table.parquet"][:-9], "not readable as Parquet"),
        ('{"time": 1}\n{"time": 2}\n{"time": \n', "line 3: not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("[1, 2]", "record 1: not an object"),
    ],
    ids=lambda value: str(value)[:25],
)
def test_what_is_wrong_or_ambiguous_is_refused_with_its_place(tmp_path, content, message):
    with pytest.raises(UserError, match=rf"file\.csv.*{message}"):
        table = read(tmp_path, content)
        table.times_ms("time"), table.numbers("price")


def test_line_numbers_run_on_from_piece_to_piece(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "PIECE_ROWS", 4)
    with pytest.raises(UserError, match="line 12,"):
        read(tmp_path, "time,price\n" + "1776038400,1\n" * 10 + "1776038400,x\n").numbers("price")


def test_map_wins_over_usual_names_and_mistakes_in_it_are_named(tmp_path):
    names, columns = {"pnl": "profit", "fee": ""}, ["Profit ($)", "Net", "FEE"]
    assert match_columns(tmp_path, columns, names, {}) == {"pnl": "Profit ($)", "fee": "FEE"}
    assert match_columns(tmp_path, columns, names, parse_renames(["pnl=net,fee=FEE"]))["pnl"] == "Net"
    with pytest.raises(UserError, match="'gain', which this file lacks"):
        match_columns(tmp_path, columns, names, {"pnl": "gain"})
    with pytest.raises(UserError, match="could each be fee"):
        match_columns(tmp_path, ["fee", "Fee"], names, {})
    with pytest.raises(UserError, match="ours=theirs"):
        parse_renames(["pnl"])
