"""`papergate sandbox`: chooses the market, the clock and the faults of a local venue."""

import time
from collections.abc import Callable
from typing import Final

from .clock import Clock
from .sandbox.faults import Faults
from .sandbox.recorded import RecordedMarket
from .sandbox.server import run
from .sandbox.synthetic import PLANTED_EDGE, SyntheticMarket
from .workspace import Workspace

HEAD_START_S: Final = 10  # of real time, to start a service before the first recorded window


def serve_sandbox(
    space: Workspace,
    *,
    port: int,
    speed: float,
    seed: int,
    edge: bool,
    faults: bool,
    recordings: bool,
    on_ready: Callable[[str], None],
) -> None:
    now_ms = origin_ms = time.time_ns() // 1_000_000
    if recordings:
        market = RecordedMarket(space.recordings, space.series)
        origin_ms = int((market.first_s - 60 - HEAD_START_S * speed) * 1000)
    else:
        market = SyntheticMarket(seed, space.series, edge=PLANTED_EDGE if edge else 0.0)
    trouble = Faults.usual(seed) if faults else Faults(seed, {})
    run(market, Clock(speed, origin_ms, now_ms), port=port, faults=trouble, on_ready=on_ready)
