import inspect
import sys

import pytest

from papergate.service.studies import watchdog
from papergate.service.studies.code import Code
from papergate.service.studies.slowness import Slowest, Slowness
from support.tapes import plain_tape, run_all, variant

HEAD = """import time
from papergate import Strategy

class Mine(Strategy):
    def on_tick(self, w):
"""
HANGS = {
    "plainly": "        time.sleep(60)",
    "retrying": """        for attempt in range(20):
            try:
                time.sleep(60)
            except:
                continue""",
    "shrugging": """        try:
            time.sleep(60 if w.elapsed_s == 0 else 0)
        except BaseException:
            print("never mind")""",
}


@pytest.mark.parametrize("how", HANGS)
def test_a_hang_stops_its_variant_whatever_it_catches(how, monkeypatch):
    monkeypatch.setattr(watchdog, "LOOK_S", 0.03)
    calls, tracer = [], sys.gettrace()
    hanging = Code("mine.py", "Mine", {"mine.py": HEAD + HANGS[how]}).load()
    with watchdog.interrupting_hangs():
        log = run_all(plain_tape().events(), [variant(hanging, "bad"), variant({299: calls.append})])
    left = sys.gettrace()
    sys.settrace(tracer)
    (stop,) = log.stops
    assert (stop.variant, stop.reason[:4], stop.place[:8], len(calls)) == ("bad", "hung", "mine.py:", 1)
    assert left in (None, tracer)


@pytest.mark.parametrize(
    ("slow", "other", "share", "saturated"),
    [(9, 0, 0.9, True), (5, 4, 0.5, True), (3, 1, 0.3, False), (2, 1, 0, False)],
)
def test_the_strategy_that_takes_the_time_is_found_with_its_line(slow, other, share, saturated):
    slowness = Slowness()
    codes = [Code(name, "Mine", {name: f"{HEAD}        w()  # {name}"}) for name in ("slow.py", "other.py")]

    def look():
        slowness.look(inspect.currentframe())

    for code, looks in zip(codes, (slow, other), strict=True):
        for _ in range(looks):
            code.load()().on_tick(look)
    for _ in range(10 - slow - other):
        look()
    assert slowness.review() == (Slowest(codes[0].package, "slow.py:6", share, saturated) if share else None)
    assert slowness.review() is None
