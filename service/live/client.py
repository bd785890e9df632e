"""The official SDK in the engine's units. It has no public way to do some of this, so its version is pinned.

Its calls that approve by themselves (`place_*_order`, `setup_trading_approvals`) are never used.
"""

# pyright: reportPrivateUsage=false

import asyncio
import time
from collections.abc import AsyncGenerator, AsyncIterator, Generator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import fields, replace
from decimal import Decimal
from typing import Any, Final

from eth_account.messages import encode_typed_data
from eth_utils.crypto import keccak
from polymarket import PRODUCTION, AsyncSecureClient, Environment, RelayerApiKey
from polymarket._internal.actions.account import build_update_balance_allowance_request
from polymarket._internal.actions.orders.context import resolve_order_exchange_address
from polymarket._internal.actions.orders.typed_data import _build_standard_typed_data
from polymarket._internal.actions.orders.types import UnsignedOrder
from polymarket._internal.environment import PRODUCTION_CONFIG, create_environment
from polymarket._internal.protocol import is_v2_position_id
from polymarket._internal.wallet import signature_type_for
from polymarket.errors import (
    OrderHeartbeatMismatchError,
    PolymarketError,
    RateLimitError,
    RequestRejectedError,
    TransactionFailedError,
    UnexpectedResponseError,
)
from polymarket.models.clob.account import AssetType, BalanceAllowance, ClobTrade, OpenOrder
from polymarket.models.clob.order_response import AcceptedOrder
from polymarket.models.clob.orders import SignedOrder
from polymarket.models.clob.user_events import UserOrderPayload, UserTradePayload
from polymarket.models.types import TokenId
from polymarket.streams import UserSpec
from pydantic import ValidationError

from ...engine.broker import Request
from ...engine.errors import UserError
from ...engine.notes import Rules
from ...engine.units import MICRO, TICKS
from .keys import Keys

_DIES_EARLY_S: Final = 60
_SHORTEST_EXPIRY_S: Final = 183  # the venue wants 180 s on arrival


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


class VenueError(Exception):
    """A call that failed, told without any secret. `status` is 0 where no HTTP reply explains it."""

    def __init__(self, message: str, status: int = 0, restriction: str = "", wait_s: float = 0) -> None:
        super().__init__(message)
        self.status, self.restriction, self.wait_s = status, restriction, wait_s


@contextmanager
def _guarded(secrets: Sequence[str]) -> Generator[None]:
    """The SDK's errors chain to ones that quote replies, and replies name the API key."""
    try:
        yield
    except PolymarketError as error:
        message = str(error)
        for secret in secrets:
            message = message.replace(secret, "***")
        told = VenueError(message[:300])
        if isinstance(error, RateLimitError):
            told.status, told.wait_s = 429, error.retry_after or 0
        elif isinstance(error, RequestRejectedError):
            told.status, told.wait_s = error.status, error.retry_after or 0
            told.restriction = error.restriction or ""
        raise told from None
    finally:
        if (task := asyncio.current_task()) and task.cancelling():  # httpx can swallow a cancellation
            raise asyncio.CancelledError


def _secrets(keys: Keys) -> list[str]:
    return [secret for secret in (keys.private_key.removeprefix("0x"), keys.relayer_key) if secret]


@asynccontextmanager
async def connect(keys: Keys, sandbox: str | None) -> AsyncGenerator["Client"]:
    relayer = keys.relayer_key and RelayerApiKey(key=keys.relayer_key, address=keys.relayer_address or "")
    try:
        with _guarded(_secrets(keys)):
            sdk = await AsyncSecureClient._create(  # `create` would also deploy a wallet on chain
                private_key=keys.private_key,
                wallet=keys.wallet,
                api_key=relayer or None,
                environment=sandbox_environment(sandbox.rstrip("/")) if sandbox else PRODUCTION,
            )
    except VenueError as error:
        raise UserError(f"cannot sign in to the venue: {error}. Check the keys and the network.") from None
    try:
        yield Client(sdk, keys)
    finally:
        await sdk.close()


class Client:
    """Every call raises VenueError if it fails."""

    def __init__(self, sdk: AsyncSecureClient, keys: Keys) -> None:
        self._sdk, self.wallet = sdk, str(sdk.wallet)
        self.can_redeem = sdk.wallet_type == "EOA" or keys.relayer_key is not None
        self._secrets = [
            *_secrets(keys),
            sdk.credentials.key,
            sdk.credentials.secret,
            sdk.credentials.passphrase,
        ]
        self._heartbeat_id = ""
        self.chain = asyncio.Lock()  # transactions take their nonces one at a time

    async def warm(self, rules: Rules) -> None:
        """Spares a window's first order two requests."""
        with _guarded(self._secrets):
            for token in (rules.up_id, rules.down_id):
                await self._sdk._ctx.order_metadata.resolve_market(self._sdk._ctx, token_id=TokenId(token))

    async def sign(self, request: Request, rules: Rules) -> tuple[str, SignedOrder]:
        """The order's id at the venue, and the order. Nothing is sent."""
        token = rules.up_id if request.side == "up" else rules.down_id
        price, amount, buys = (
            Decimal(request.limit) / TICKS,
            Decimal(request.amount) / MICRO,
            request.action == "buy",
        )
        terms: dict[str, Any] = {"asset_id": token, "side": request.action.upper()}
        with _guarded(self._secrets):
            if request.order_type in ("FAK", "FOK"):
                terms |= (
                    {"amount": amount, "max_price": price} if buys else {"shares": amount, "min_price": price}
                )
                signed: SignedOrder = await self._sdk.create_market_order(
                    order_type=request.order_type, **terms
                )
            else:
                if request.expires_ms is not None:
                    wanted_s = -(-request.expires_ms // 1000) + _DIES_EARLY_S
                    terms["expiration"] = max(wanted_s, int(time.time()) + _SHORTEST_EXPIRY_S)
                signed = await self._sdk.create_limit_order(
                    price=price, size=amount / price if buys else amount, post_only=request.post_only, **terms
                )
            return await self._id_of(signed), signed

    async def _id_of(self, signed: SignedOrder) -> str:
        context, token = self._sdk._ctx, signed.token_id
        config, market = (
            context.environment_config,
            await context.order_metadata.resolve_market(context, token_id=token),
        )
        unsigned = UnsignedOrder(
            chain_id=config.chain_id,
            exchange_address=resolve_order_exchange_address(config, asset_id=token, neg_risk=market.neg_risk),
            **{it.name: getattr(signed, it.name) for it in fields(UnsignedOrder) if hasattr(signed, it.name)},
        )
        typed = _build_standard_typed_data(
            unsigned, protocol_version="3" if is_v2_position_id(token) else "2"
        )
        message = encode_typed_data(full_message=typed)
        return "0x" + keccak(b"\x19\x01" + message.header + message.body).hex()

    async def post(self, signed: SignedOrder) -> AcceptedOrder:
        with _guarded(self._secrets):
            reply = await self._sdk.post_order(signed)
            if not isinstance(reply, AcceptedOrder):
                raise RequestRejectedError(reply.message, status=200)
            return reply

    async def cancel(self, order_ids: Sequence[str]) -> None:
        with _guarded(self._secrets):
            await self._sdk.cancel_orders(order_ids=order_ids)

    async def cancel_all(self) -> int:
        with _guarded(self._secrets):
            return len((await self._sdk.cancel_all()).canceled)

    async def beat(self) -> None:
        with _guarded(self._secrets):
            try:
                beat = await self._sdk.send_order_heartbeat(heartbeat_id=self._heartbeat_id)
            except OrderHeartbeatMismatchError as mismatch:
                beat = await self._sdk.send_order_heartbeat(heartbeat_id=mismatch.heartbeat_id)
            self._heartbeat_id = beat.heartbeat_id

    async def order(self, order_id: str) -> OpenOrder | None:
        """None if the venue says that it knows no such order, as it does with a 404 or a null."""
        with _guarded(self._secrets):
            try:
                return await self._sdk.get_order(order_id=order_id)
            except RequestRejectedError as error:
                if error.status != 404:
                    raise
            except UnexpectedResponseError as error:
                cause = error.__cause__
                problems = cause.errors() if isinstance(cause, ValidationError) else []
                if [(it["loc"], it["input"]) for it in problems] != [((), None)]:
                    raise
        return None

    async def open_orders(self) -> list[OpenOrder]:
        with _guarded(self._secrets):
            return [order async for order in self._sdk.list_open_orders().iter_items()]

    async def trades(self, since_s: int) -> list[ClobTrade]:
        with _guarded(self._secrets):
            return [trade async for trade in self._sdk.list_account_trades(after=str(since_s)).iter_items()]

    async def events(self) -> AsyncIterator[UserOrderPayload | UserTradePayload]:
        """The user socket. The SDK reconnects without saying so: never rely on having heard everything."""
        with _guarded(self._secrets):
            async for event in await self._sdk.subscribe(UserSpec()):
                yield event.payload

    async def cash(self) -> BalanceAllowance:
        return await self._balance("COLLATERAL", None)

    async def shares(self, rules: Rules) -> tuple[int, int]:
        """Of Up and of Down."""
        kind = "CONDITIONAL-V2" if is_v2_position_id(rules.up_id) else "CONDITIONAL"
        up, down = await self._balance(kind, rules.up_id), await self._balance(kind, rules.down_id)
        return up.balance, down.balance

    async def _balance(self, kind: AssetType, token: str | None) -> BalanceAllowance:
        """The venue caches balances, so it is first asked to read the chain. That sends no transaction."""
        with _guarded(self._secrets):
            path, params = build_update_balance_allowance_request(
                asset_type=kind, asset_id=token, signature_type=signature_type_for(self._sdk.wallet_type)
            )
            await self._sdk._ctx.secure_clob.get_bytes(path, params=params)
            return await self._sdk.get_balance_allowance(asset_type=kind, asset_id=token)

    async def convert(self, request: Request, rules: Rules) -> bool:
        """Split or merge, with `chain` held. False if the transaction failed."""
        call = self._sdk.split_position if request.action == "split" else self._sdk.merge_positions
        with _guarded(self._secrets):
            try:
                await (await call(condition_id=rules.condition_id, amount=request.amount)).wait()
            except TransactionFailedError:
                return False
        await self.shares(rules)  # until the venue has seen them, it lets none be sold
        return True

    async def redeem(self, rules: Rules) -> None:
        async with self.chain:
            with _guarded(self._secrets):
                await (await self._sdk.redeem_positions(condition_id=rules.condition_id)).wait()
