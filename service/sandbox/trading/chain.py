"""A stand-in for Polygon and the relayer: just the calls that redeem, split, merge and approve.

It checks signatures and nonces but runs no contract, takes no gas and mines at once.
"""

# pyright: reportMissingTypeStubs=false, reportUnknownMemberType=false, reportUnknownVariableType=false

from typing import Any, Final, cast

import msgspec
import rlp
from eth_abi.abi import decode, encode
from eth_abi.exceptions import DecodingError
from eth_account import Account as Keys
from eth_utils.crypto import keccak
from starlette.exceptions import HTTPException

from ....engine.units import MICRO
from ..catalog import Catalog
from ..text import hash_of
from . import signing
from .accounts import Account, Accounts
from .requests import Relayed

_FUNCTIONS: Final = {
    keccak(text=f"{name}({types})")[:4]: (name, types.split(","))
    for name, types in {
        "approve": "address,uint256",
        "setApprovalForAll": "address,bool",
        "balanceOfBatch": "address[],uint256[]",
        "splitPosition": "address,bytes32,bytes32,uint256[],uint256",
        "mergePositions": "address,bytes32,bytes32,uint256[],uint256",
        "redeemPositions": "address,bytes32,bytes32,uint256[]",
        "split": "bytes31,uint256",
        "merge": "bytes31,uint256",
        "redeem": "bytes31,uint256,uint256",
    }.items()
}


class Rpc(msgspec.Struct):
    id: int
    method: str
    params: list[Any]


def _called(data: bytes) -> tuple[str, tuple[Any, ...]]:
    name, types = _FUNCTIONS.get(data[:4], ("unknown", []))
    try:
        return name, decode(types, data[4:])
    except DecodingError:
        return "unknown", ()


class Chain:
    def __init__(self, catalog: Catalog, accounts: Accounts) -> None:
        self._catalog, self._accounts = catalog, accounts
        self._succeeded: dict[str, bool] = {}

    def rpc(self, request: Rpc) -> dict[str, Any]:
        head = {"jsonrpc": "2.0", "id": request.id}
        try:
            return {**head, "result": self._answer(request.method, request.params)}
        except Exception as error:  # a node answers every bad call in the same way
            return {**head, "error": {"code": -32000, "message": str(error)}}

    def submit(self, relayed: Relayed) -> dict[str, Any]:
        batch = relayed.deposit_wallet_params
        account = self._accounts.owning(batch.deposit_wallet)
        if not account or signing.batch_signer(batch, relayed.nonce, relayed.signature) != account.address:
            raise HTTPException(400, "invalid signature")
        if relayed.nonce != account.nonce:
            raise HTTPException(400, "invalid nonce")
        done = self._mine(account, [bytes.fromhex(call.data[2:]) for call in batch.calls])
        return {"transactionID": done, "transactionHash": done, "state": "STATE_NEW"}

    def relayed(self, transaction: str) -> dict[str, Any]:
        if transaction not in self._succeeded:
            raise HTTPException(404, "transaction not found")
        state = "STATE_CONFIRMED" if self._succeeded[transaction] else "STATE_FAILED"
        return {"transaction_id": transaction, "transaction_hash": transaction, "state": state}

    def _answer(self, method: str, params: list[Any]) -> object:
        match method:
            case "eth_chainId":
                return hex(signing.CHAIN_ID)
            case "eth_gasPrice" | "eth_estimateGas":
                return hex(200_000)
            case "eth_getBlockByNumber":
                return {"timestamp": hex(self._catalog.clock.now_ms() // 1000)}
            case "eth_getTransactionCount":
                return hex(self._accounts.open(params[0]).nonce)
            case "eth_getTransactionReceipt":
                succeeded = self._succeeded.get(params[0])
                return None if succeeded is None else {"status": hex(succeeded)}
            case "eth_sendRawTransaction":
                account = self._accounts.open(Keys.recover_transaction(params[0]))
                nonce, *_, data, _, _, _ = cast(list[bytes], rlp.decode(bytes.fromhex(params[0][2:])))
                if int.from_bytes(nonce) != account.nonce:
                    raise ValueError("nonce too low")
                return self._mine(account, [data])
            case "eth_call":
                name, arguments = _called(bytes.fromhex(params[0]["data"][2:]))
                if name != "balanceOfBatch":
                    raise ValueError("execution reverted")
                owners = map(self._accounts.owning, arguments[0])
                held = [
                    owner.shares[str(token)] if owner else 0
                    for owner, token in zip(owners, arguments[1], strict=True)
                ]
                return "0x" + encode(["uint256[]"], [held]).hex()
            case _:
                raise ValueError(f"the method {method} does not exist")

    def _mine(self, account: Account, calls: list[bytes]) -> str:
        transaction, before = hash_of(account.address, account.nonce), (account.cash, account.shares.copy())
        account.nonce += 1
        self._succeeded[transaction] = all(self._run(account, *_called(data)) for data in calls)
        if not self._succeeded[transaction]:
            account.cash, account.shares = before
        return transaction

    def _run(self, account: Account, name: str, arguments: tuple[Any, ...]) -> bool:
        account.chain_calls.append(name)
        if name in ("approve", "setApprovalForAll"):
            account.approved = bool(arguments[1])
            return True
        version = "v1" if "Position" in name else "v2"
        if not name.startswith(("split", "merge", "redeem")):
            return False
        condition = arguments[2 if version == "v1" else 0].hex().ljust(64, "0")
        if not (listing := self._catalog.by_condition("0x" + condition)) or listing.version != version:
            return False
        if name.startswith("redeem"):
            if not listing.payout or not listing.resolved(self._catalog.clock.now_ms()):
                return False
            for outcome, token in enumerate(listing.tokens):
                shares = (
                    account.shares[token] if version == "v1" else arguments[2] * (arguments[1] == outcome)
                )
                account.shares[token] -= shares
                account.cash += shares * listing.payout[outcome] // MICRO
        else:
            pairs = arguments[-1] if name.startswith("split") else -arguments[-1]
            account.cash -= pairs
            for token in listing.tokens:
                account.shares[token] += pairs
        return account.cash >= 0 and all(account.shares[token] >= 0 for token in listing.tokens)
