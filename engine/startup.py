"""Brings a variant's strategy to life."""

import pickle
from typing import Any

from .hooks import Hooks
from .parameters import as_json, blank_instance, check_params
from .rounds import LONGEST_LEAD_S
from .strategy import HOOKS, Strategy
from .trading.account import Account
from .trading.orders import number
from .variant import Variant


def start_strategy(account: Account, variant: Variant, state: bytes, hooks: Hooks) -> None:
    """Wrong parameters are refused. A fault in the strategy's own start only stops that variant."""
    if variant.strategy is None:
        return
    params = check_params(variant.strategy, variant.params)
    account.seed = f"{variant.seed}:{as_json(params).decode()}"
    account.running = True
    hooks.run(account, _start, account, variant.strategy, params, state)


def _start(account: Account, cls: type[Strategy], params: dict[str, Any], state: bytes) -> None:
    strategy = blank_instance(cls, params)
    strategy.__init__()
    saved: dict[str, Any] = pickle.loads(state) if state else {}
    for name, value in saved.items():
        setattr(strategy, name, value)
    account.tick_ms = round(number("tick_s", strategy.tick_s, 0.01, 3600) * 1000)
    account.lead_ms = int(number("lead_s", strategy.lead_s, 0, LONGEST_LEAD_S)) * 1000
    account.strategy = strategy
    overridden = (name for name in HOOKS if getattr(cls, name) is not getattr(Strategy, name))
    account.hooks = {name: getattr(strategy, name) for name in overridden}
