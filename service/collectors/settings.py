"""What a user may set about recording. Light, so that reading the config file stays quick."""

from dataclasses import dataclass
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict


class RecorderSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    # Each list is in order of preference. One feed of each is recorded, so a stand-in is always at hand.
    settlement_feeds: tuple[Literal["polybolt", "rtds"], ...] = ("polybolt", "rtds")
    exchange_feeds: tuple[Literal["binance", "coinbase"], ...] = ("binance", "coinbase")
    sockets: int = Field(default=2, ge=1, le=3)  # for each window
    check_sequence: bool = True
    taker_delay_ms: int = Field(default=0, ge=0, le=5_000)  # at least; no reply of the venue states it
    flush_ms: int = Field(default=50, ge=10, le=1000)


class FeedKeys(BaseSettings):
    """PolyBolt's credentials, from the environment. It is used only when all four are set."""

    model_config = SettingsConfigDict(env_prefix="PAPERGATE_", frozen=True)

    api_key: SecretStr = SecretStr("")
    api_secret: SecretStr = SecretStr("")
    api_passphrase: SecretStr = SecretStr("")
    chainlink_api_key: SecretStr = SecretStr("")

    def revealed(self) -> tuple[str, ...]:
        secrets = (self.api_key, self.api_secret, self.api_passphrase, self.chainlink_api_key)
        return tuple(secret.get_secret_value() for secret in secrets)

    def missing(self) -> list[str]:
        """The names of the variables that are not set."""
        named = zip(type(self).model_fields, self.revealed(), strict=True)
        return [f"PAPERGATE_{name.upper()}" for name, value in named if not value]


@dataclass(frozen=True, slots=True)
class Endpoints:
    gamma: str = "https://gamma-api.polymarket.com"
    clob: str = "https://clob.polymarket.com"
    data: str = "https://data-api.polymarket.com"
    site: str = "https://polymarket.com"
    market: str = "wss://ws-subscriptions-clob.polymarket.com/ws/market"
    user: str = "wss://ws-subscriptions-clob.polymarket.com/ws/user"
    polybolt: str = "wss://ws-live-v2.polymarket.com/ws"
    rtds: str = "wss://ws-live-data.polymarket.com"
    binance: str = "wss://stream.binance.com:9443"
    coinbase: str = "wss://advanced-trade-ws.coinbase.com"

    @classmethod
    def sandbox(cls, url: str) -> Self:
        """Everything at one sandbox, such as http://127.0.0.1:8900."""
        http = url.rstrip("/")
        socket = "ws" + http.removeprefix("http") + "/ws"
        return cls(
            **{name: f"{http}/{name}" for name in ("gamma", "clob", "data", "site")},
            **{n: f"{socket}/{n}" for n in ("market", "user", "polybolt", "rtds", "binance", "coinbase")},
        )

    @property
    def origin(self) -> Literal["venue", "sandbox"]:
        return "venue" if self == Endpoints() else "sandbox"
