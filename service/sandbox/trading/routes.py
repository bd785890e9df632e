"""The HTTP routes of an account: credentials, orders, heartbeats, balances, and the chain's stand-in."""

import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Annotated, Any, Final, Literal

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from ..faults import Fault
from ..feeds.reads import query
from . import signing, views
from .accounts import Account, Order
from .chain import Rpc
from .exchange import Exchange
from .requests import Posted, Relayed, read
from .terms import Refused

_PAGE_ITEMS: Final = 100
_LAST_PAGE: Final = "LTE="
_PERIOD_MS: Final = 300_000
_POST_ONLY_MS: Final = 120_000
_HANG_S: Final = 60

Handler = Callable[[Account, Request], Awaitable[object]]


class _Filter(msgspec.Struct):
    id: str = ""
    market: str = ""
    asset_id: str = ""
    after: int = 0
    before: int = 2**40
    next_cursor: Annotated[int, msgspec.Meta(ge=0)] = 0

    def admits(self, item_id: str, order: Order) -> bool:
        stated = (self.id, item_id), (self.market, order.listing.condition_id), (self.asset_id, order.token)
        return all(wanted in ("", actual) for wanted, actual in stated)


class _Asset(msgspec.Struct):
    asset_type: Literal["COLLATERAL", "CONDITIONAL", "CONDITIONAL-V2"]
    token_id: str = ""


class _Cancel(msgspec.Struct, rename={"order_id": "orderID"}):
    order_id: str


class _Heartbeat(msgspec.Struct):
    heartbeat_id: str


def _is_address(text: str) -> bool:
    return re.fullmatch("0x[0-9a-f]{40}", text) is not None


def _response(reply: object) -> Response:
    return reply if isinstance(reply, Response) else JSONResponse(reply)


class Routes:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._clock, self._faults = exchange, exchange.clock, exchange.faults
        self._writes = 0

    def all(self) -> list[Route]:
        private: dict[str, Handler] = {
            "GET /auth/api-keys": self._keys,
            "GET /auth/ban-status/closed-only": self._ban_status,
            "GET /balance-allowance": self._balance,
            "GET /balance-allowance/update": self._balance,
            "GET /data/orders": self._open_orders,
            "GET /data/order/{id}": self._order,
            "GET /data/trades": self._trades,
            "POST /v1/heartbeats": self._heartbeat,
            "POST /order": self._unreliably(self._post_one),
            "POST /orders": self._unreliably(self._post_many),
            **dict.fromkeys(
                ("DELETE /order", "DELETE /orders", "DELETE /cancel-all", "DELETE /cancel-market-orders"),
                self._unreliably(self._cancel),
            ),
        }
        return [
            *(self._private(*route.split(), handler=handler) for route, handler in private.items()),
            Route("/clob/auth/api-key", self._log_in, methods=["POST"]),
            Route("/clob/auth/derive-api-key", self._log_in),
            Route("/rpc", self._rpc, methods=["POST"]),
            Route("/relayer/{path:path}", self._relayer, methods=["GET", "POST"]),
        ]

    def _private(self, method: str, path: str, *, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            address, key, passphrase, signature, stamp = (
                request.headers.get(f"poly_{name}", "")
                for name in ("address", "api_key", "passphrase", "signature", "timestamp")
            )
            account = self._exchange.accounts.open(address) if _is_address(address.lower()) else None
            message = (
                f"{stamp}{method}{request.url.path.removeprefix('/clob')}".encode() + await request.body()
            )
            known = account and (key, passphrase) == (account.key, account.passphrase)
            if not (account and known and account.signed(message, signature)):
                raise HTTPException(401, "Unauthorized/Invalid api key")
            return _response(await handler(account, request))

        return Route("/clob" + path, endpoint, methods=[method])

    def _unreliably(self, handler: Handler) -> Handler:
        """An order or cancel whose sender may never learn whether it took effect."""

        async def unreliable(account: Account, request: Request) -> object:
            self._writes += 1
            occasion = self._clock.now_ms(), request.method, self._writes
            if self._spell_ends_ms(Fault.ENGINE_RESTART) > self._clock.now_ms():
                raise HTTPException(425, "the matching engine is restarting")
            lost = self._faults.strike(Fault.ORDER_LOST, *occasion)
            reply = None if lost else await handler(account, request)
            if lost.random() < 0.5 if lost else self._faults.strike(Fault.ORDER_TIMEOUT, *occasion):
                await self._clock.sleep(_HANG_S)
                raise HTTPException(504, "upstream request timeout")
            if dice := lost or self._faults.strike(Fault.ORDER_5XX, *occasion):
                raise HTTPException(dice.choice([500, 502, 504]), "could not run the execution")
            if dice := self._faults.strike(Fault.EARLY_EVENT, *occasion):
                await self._clock.sleep(dice.uniform(1, 6))
            return reply

        return unreliable

    def _spell_ends_ms(self, fault: Fault) -> int:
        """The end of the latest spell of this fault to have begun, if that was recently."""
        now_ms = self._clock.now_ms()
        for period in (now_ms // _PERIOD_MS, now_ms // _PERIOD_MS - 1):
            dice = self._faults.draw(fault, period)
            if dice and (began_ms := period * _PERIOD_MS + dice.randrange(120_000)) <= now_ms:
                ends_ms = began_ms + dice.randint(10_000, 60_000)
                if now_ms < ends_ms:
                    self._faults.record(fault, now_ms, detail=f"until {ends_ms}")
                return ends_ms
        return 0

    async def _log_in(self, request: Request) -> Response:
        address, stamp, nonce, signature = (
            request.headers.get(f"poly_{name}", "").lower()
            for name in ("address", "timestamp", "nonce", "signature")
        )
        readable = _is_address(address) and re.fullmatch("[0-9]{1,70}", nonce)
        if not readable or signing.login_signer(address, stamp, int(nonce), signature) != address:
            raise HTTPException(401, "Invalid L1 Request headers")
        account = self._exchange.accounts.open(address)
        return JSONResponse(
            {"apiKey": account.key, "secret": account.secret, "passphrase": account.passphrase}
        )

    async def _keys(self, account: Account, _: Request) -> object:
        return {"apiKeys": [account.key]}

    async def _ban_status(self, _account: Account, _: Request) -> object:
        return {"closed_only": False}

    async def _balance(self, account: Account, request: Request) -> object:
        asset = query(request, _Asset)
        balance = account.cash if asset.asset_type == "COLLATERAL" else account.shares[asset.token_id]
        allowances = dict.fromkeys(signing.EXCHANGES.values(), str((2**256 - 1) * account.approved))
        return {"balance": str(balance), "allowances": allowances}

    def _page(self, items: Sequence[Any], start: int, show: Callable[[Any], object]) -> object:
        end = start + (
            1 if self._faults.strike(Fault.SHORT_PAGE, self._clock.now_ms(), start) else _PAGE_ITEMS
        )
        cursor = str(end) if end < len(items) else _LAST_PAGE
        return {"data": [show(item) for item in items[start:end]], "next_cursor": cursor}

    async def _open_orders(self, account: Account, request: Request) -> object:
        asked = query(request, _Filter)
        if asked.asset_id and not asked.market:
            raise HTTPException(400, "market is required with asset_id")
        orders = [
            order for order in account.working.values() if order.rested and asked.admits(order.id, order)
        ]
        return self._page(orders, asked.next_cursor, views.order_view)

    async def _order(self, account: Account, request: Request) -> object:
        if not (order := account.orders.get(request.path_params["id"])):
            raise HTTPException(404, "order not found")
        return views.order_view(order)

    async def _trades(self, account: Account, request: Request) -> object:
        asked = query(request, _Filter)
        trades = [
            trade
            for trade in account.trades
            if asked.admits(trade.id, trade.order)
            and asked.after <= trade.fills[0].time_ms // 1000 <= asked.before
        ]
        return self._page(trades, asked.next_cursor, views.trade_view)

    async def _heartbeat(self, account: Account, request: Request) -> object:
        if read(await request.body(), _Heartbeat).heartbeat_id != account.heartbeat_id:
            return JSONResponse(
                {"error_msg": "Invalid Heartbeat ID", "heartbeat_id": account.heartbeat_id}, 400
            )
        self._exchange.beat(account)
        return {"heartbeat_id": account.heartbeat_id}

    async def _post_one(self, account: Account, request: Request) -> object:
        replies = await self._post(account, [read(await request.body(), Posted)])
        if isinstance(replies, Response):
            return replies
        # The venue refuses in two ways, and a client must know both.
        if replies[0]["errorMsg"] in ("", views.CROSSES):
            return replies[0]
        return JSONResponse({"error": replies[0]["errorMsg"], "orderID": replies[0]["orderID"]}, 400)

    async def _post_many(self, account: Account, request: Request) -> object:
        if len(batch := read(await request.body(), list[Posted])) > 15:
            raise HTTPException(400, "Too many orders in payload, max allowed: 15")
        return await self._post(account, batch)

    async def _post(self, account: Account, batch: list[Posted]) -> list[dict[str, Any]] | Response:
        now_ms = self._clock.now_ms()
        if self._faults.strike(Fault.GEOBLOCKED, now_ms):
            raise HTTPException(403, "Trading restricted in your region")
        if self._spell_ends_ms(Fault.CANCEL_ONLY) > now_ms:
            raise HTTPException(503, "Trading is currently cancel-only. New orders are not accepted.")
        wait_ms = self._spell_ends_ms(Fault.ENGINE_RESTART) + _POST_ONLY_MS - now_ms
        if wait_ms > 0 and not all(posted.post_only for posted in batch):
            error = "post-only mode: only post-only orders and cancels are allowed"
            body = {"error": error, "code": "post_only_mode", "retry_after_seconds": -(-wait_ms // 1000)}
            return JSONResponse(body, 503)
        account.order_allowance.spend(len(batch), now_ms)
        results: list[Order | str] = []
        for posted in batch:
            try:
                results.append(self._exchange.submit(account, posted))
            except Refused as refused:
                results.append(str(refused))
        for result in results:
            if isinstance(result, Order):
                await result.answered.wait()
        return [
            views.reply(result) if isinstance(result, Order) else views.refusal(result) for result in results
        ]

    async def _cancel(self, account: Account, request: Request) -> object:
        body = await request.body()
        match request.url.path.rpartition("/")[2]:
            case "order":
                ids = [read(body, _Cancel).order_id]
            case "orders":
                ids = read(body, list[str])
            case _:
                asked = read(body or b"{}", _Filter)
                ids = [order.id for order in account.working.values() if asked.admits(order.id, order)]
        if len(ids) > 1000:
            raise HTTPException(400, "Too many orders in payload, max allowed: 1000")
        account.cancel_allowance.spend(max(len(ids), 1), self._clock.now_ms())
        orders = [account.working[order_id] for order_id in dict.fromkeys(ids) if order_id in account.working]
        await self._exchange.cancel(orders)
        done = [order.id for order in orders if order.closed and order.closed.status == "cancelled"]
        why = "order can't be found - already canceled or matched"
        held = "order is in the taker delay and can't be canceled"
        failed = {one: held if one in account.working else why for one in ids if one not in done}
        return {"canceled": done, "not_canceled": failed}

    async def _rpc(self, request: Request) -> Response:
        return JSONResponse(self._exchange.chain.rpc(read(await request.body(), Rpc)))

    async def _relayer(self, request: Request) -> Response:
        path: str = request.path_params["path"]
        if path == "deployed":
            return JSONResponse({"deployed": True})
        if not (request.headers.get("relayer_api_key") or request.headers.get("poly_builder_api_key")):
            raise HTTPException(401, "invalid authorization")
        if path == "submit":
            return JSONResponse(self._exchange.chain.submit(read(await request.body(), Relayed)))
        if path == "v1/account/transactions/params":
            address = request.query_params.get("address", "")
            account = self._exchange.accounts.owning(address)
            return JSONResponse({"address": address, "nonce": str(account.nonce if account else 0)})
        return JSONResponse(self._exchange.chain.relayed(path.removeprefix("v1/account/transactions/")))
