"""Pointing the official SDK at a sandbox. That takes its private API, so its version is pinned."""

from dataclasses import fields, replace

from polymarket import Environment
from polymarket._internal.environment import PRODUCTION_CONFIG, create_environment


def sandbox_environment(url: str) -> Environment:
    """Every one of the SDK's URLs leads to the sandbox, so that no call can reach the real venue."""
    socket_url = url.replace("http", "ws", 1)
    paths = {"clob_market_ws": "market", "clob_user_ws": "user", "realtime_ws": "polybolt", "rtds_ws": "rtds"}
    urls = {
        field.name: f"{socket_url}/ws/{paths.get(name, name)}" if name.endswith("_ws") else f"{url}/{name}"
        for field in fields(PRODUCTION_CONFIG)
        if (name := field.name.removesuffix("_url")) != field.name
    }
    return create_environment(name="sandbox", config=replace(PRODUCTION_CONFIG, **urls))
