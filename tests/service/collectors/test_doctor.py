import shutil
from dataclasses import replace
from types import SimpleNamespace

import pytest

from papergate.service.collectors.doctor import examine
from papergate.service.collectors.settings import RecorderSettings
from papergate.service.sandbox.faults import Fault, Faults
from support.recorder import KEYS, NO_KEYS, play


@pytest.fixture(autouse=True)
def disk(monkeypatch):
    usage = SimpleNamespace(free=100e9)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    return usage


def troubles(folder, faults=None, keys=KEYS, clock_error_s=0, **endpoints):
    """The findings that are not ok. `endpoints` gives a suffix that spoils each one named."""
    findings = []

    async def script(rig):
        clock = replace(rig.clock, system_s=lambda: rig.clock.system_s() + clock_error_s)
        spoilt = replace(
            rig.endpoints, **{name: getattr(rig.endpoints, name) + end for name, end in endpoints.items()}
        )
        findings.extend(await examine(rig.home, rig.series, spoilt, clock, RecorderSettings(), keys))

    play(folder, script, faults=faults, from_s=30)
    assert {"clock", "gamma", "polybolt", "coinbase", "region", "disk"} <= {each.check for each in findings}
    assert all(each.advice for each in findings if each.level != "ok")
    return {each.check: each.level for each in findings if each.level != "ok"}


def test_all_is_well_and_nothing_is_written(tmp_path):
    assert troubles(tmp_path / "home") == {}
    assert not list(tmp_path.iterdir())


def test_without_a_settlement_feed_it_names_the_stand_in(tmp_path):
    faults = Faults(0, {Fault.FEED_VANISHED: 1}, feeds={"rtds"})
    assert troubles(tmp_path, faults, NO_KEYS) == dict.fromkeys(["polybolt", "rtds", "prices"], "warn")


def test_a_wrong_clock_and_a_small_disk(tmp_path, disk):
    disk.free = 100e6
    assert troubles(tmp_path, clock_error_s=-5) == {"clock": "warn", "disk": "fail"}


def test_a_blocked_region(tmp_path):
    assert troubles(tmp_path, Faults(0, {Fault.GEOBLOCKED: 1})) == {"region": "warn"}


def test_a_market_socket_that_is_refused(tmp_path):
    assert troubles(tmp_path, market="/gone") == {"market": "fail"}


def test_services_that_fail(tmp_path):
    found = troubles(tmp_path, Faults(0, {Fault.HTTP_5XX: 1}))
    assert (found["clock"], found["gamma"]) == ("fail", "fail")
