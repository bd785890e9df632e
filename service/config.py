"""`papergate.toml`: what it may say, and how a mistake in it is reported."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Final, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from ..engine.errors import UserError
from ..engine.series import Series
from ..engine.variant import PriceSource, Settings
from ..storage.home import Home
from ..validation.gate.criteria import Criteria
from .collectors.settings import Endpoints, RecorderSettings

MAX_CONFIG_BYTES: Final = 1_000_000
STUDY_NAME: Final = r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}"  # it names folders and pages
_SECONDS: Final = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_DEFAULTS: Final = Settings()


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class StudyConfig(Section):
    strategy: str
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] | None = None  # None: the strategy's own
    params: dict[str, Any] = {}
    seed: int = Field(default=0, ge=0, strict=True)
    max_loss_usd: float = Field(default=_DEFAULTS.max_loss_usd, ge=1, le=1e6, strict=True)
    bankroll_usd: float = Field(default=_DEFAULTS.bankroll_usd, ge=1, le=1e9, strict=True)
    latency_ms: int = Field(default=_DEFAULTS.latency_ms, ge=0, le=5_000, strict=True)
    price_source: PriceSource = _DEFAULTS.price_source
    holdout: float = Field(default=0.25, ge=0, le=0.9, strict=True)
    report: str = "1h"
    gate: dict[str, Annotated[float, Field(strict=True)]] = {}

    @field_validator("gate")
    @classmethod
    def _known_criteria(cls, gate: dict[str, Any]) -> dict[str, Any]:
        known = [field.name for field in fields(Criteria) if field.name != "window_s"]
        for name in gate.keys() - known:
            raise ValueError(f"{name} is no criterion. {_suggestion(name, known)}")
        Criteria(**gate)
        return gate

    @model_validator(mode="after")
    def _schedule_is_readable(self) -> Self:
        if self.report_interval_s is None:
            from apscheduler.triggers.cron import CronTrigger  # pyright: ignore[reportMissingTypeStubs]

            try:
                cron: Any = CronTrigger.from_crontab(self.report, "UTC")  # pyright: ignore[reportUnknownMemberType]
            except ValueError:
                raise ValueError(
                    f'report = "{self.report}" is no schedule. Give an interval such as "30m", "1h" or "1d", '
                    'or a cron line such as "0 8 * * mon-fri", whose weeks begin on Monday'
                ) from None
            # The scheduler counts days from Monday, and wants both kinds of day to match. Cron does neither.
            _, _, day, _, weekday = self.report.split()
            if re.search(r"\d", weekday):
                raise ValueError(f'report = "{self.report}": write weekdays as names, such as mon-fri')
            if "*" not in (day, weekday):
                raise ValueError(f'report = "{self.report}": give days of the month or weekdays, not both')
            if cron.get_next_fire_time(None, datetime.now(UTC)) is None:
                raise ValueError(f'report = "{self.report}": no such day exists. Choose another')
        return self

    @property
    def report_interval_s(self) -> int | None:
        """None if the schedule is a cron line."""
        found = re.fullmatch(r"([1-9]\d{0,5}) ?([smhd])", self.report)
        return int(found[1]) * _SECONDS[found[2]] if found else None

    @property
    def settings(self) -> Settings:
        return Settings(**{field.name: getattr(self, field.name) for field in fields(Settings)})


class MarketConfig(Section):
    asset: Literal["btc", "eth", "sol", "xrp", "doge", "bnb", "hype", "zec"] = "btc"
    duration: Literal["5m", "15m", "1h"] = "5m"
    sandbox: str | None = None  # the address of `papergate sandbox`, in place of the real venue

    @field_validator("sandbox")
    @classmethod
    def _on_loopback(cls, url: str | None) -> str | None:
        parts = urlsplit(url or "")
        if url is not None and (
            parts.scheme != "http" or parts.hostname not in {"127.0.0.1", "localhost", "::1"}
        ):
            raise ValueError("a sandbox runs on this machine, at an address such as http://127.0.0.1:8900")
        return url


class WebConfig(Section):
    host: str = "127.0.0.1"
    port: int = Field(default=8787, ge=0, le=65_535, strict=True)
    allowed_hosts: tuple[str, ...] = ()


class Config(Section):
    market: MarketConfig = Field(default_factory=MarketConfig)
    feeds: RecorderSettings = Field(default_factory=RecorderSettings)
    web: WebConfig = Field(default_factory=WebConfig)
    study: dict[str, StudyConfig] = {}

    @field_validator("study")
    @classmethod
    def _plain_names(cls, studies: dict[str, StudyConfig]) -> dict[str, StudyConfig]:
        for name in studies:
            if not re.fullmatch(STUDY_NAME, name):
                raise ValueError(f"{name!r} cannot name a study. Use up to 64 letters, digits, - and _")
        return studies

    @property
    def series(self) -> Series:
        return Series(self.market.asset, self.market.duration)

    @property
    def endpoints(self) -> Endpoints:
        return Endpoints.sandbox(self.market.sandbox) if self.market.sandbox else Endpoints()


class Secrets(BaseSettings):
    """Settings that hold passwords come from the environment, so that the config file can be shared."""

    model_config = SettingsConfigDict(env_prefix="PAPERGATE_", frozen=True, env_ignore_empty=True)

    database_url: SecretStr | None = None
    web_token: SecretStr | None = None
    alert_urls: SecretStr | None = None


def read_config(home: Home) -> Config:
    """The home's config; the defaults if it has none."""
    path = home.config
    if not path.exists():
        return Config()
    if path.stat().st_size > MAX_CONFIG_BYTES:
        raise UserError(f"{path} is larger than {MAX_CONFIG_BYTES:,} bytes. Check that it is the right file.")
    try:
        text = path.read_text(encoding="utf-8-sig")
        return Config.model_validate(tomllib.loads(text))
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}. Correct that line.") from None
    except RecursionError:
        raise UserError(f"{path} is nested too deeply. Check that it is the right file.") from None
    except ValidationError as error:
        raise UserError(explain(error, path)) from None


def explain(error: ValidationError, where: Path | str, within: Sequence[str] = ()) -> str:
    """One line for each mistake. A misspelt key comes first, since it often causes the others."""
    lines: list[str] = []
    for problem in sorted(error.errors(), key=lambda it: it["type"] != "extra_forbidden")[:10]:
        keys = [*within, *map(str, problem["loc"])]
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".") + "."
        if problem["type"] == "extra_forbidden":
            cause = f"no such key. {_suggestion(keys[-1], _keys_beside(keys))}"
        elif problem["type"] == "missing":
            cause = "this key is missing. Add it."
        elif problem["type"] == "list_type":
            cause = "this must be a list. Put the values in brackets, such as [1, 2]."
        lines.append(f"{where}, at {'.'.join(keys)}: {cause}")
    return "\n".join(lines)


def _keys_beside(keys: list[str]) -> list[str]:
    sections = {"market": MarketConfig, "feeds": RecorderSettings, "web": WebConfig, "study": StudyConfig}
    return list((sections[keys[0]] if len(keys) > 1 else Config).model_fields)


def _suggestion(word: str, known: list[str]) -> str:
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"Write {close[0]} instead." if close else f"Use one of: {', '.join(known)}."
