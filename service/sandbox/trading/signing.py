"""Who signed what. The Ethereum libraries are slow to load and optional, so import this only when needed."""

# pyright: reportMissingTypeStubs=false

from typing import Any, Final

from eth_account import Account
from eth_account.messages import SignableMessage, encode_typed_data
from eth_utils.crypto import keccak
from polymarket._internal import wallet
from polymarket._internal.environment import PRODUCTION_CONFIG

from .requests import Batch, SignedOrder

CHAIN_ID: Final = PRODUCTION_CONFIG.chain_id
EXCHANGES: Final = {"v1": PRODUCTION_CONFIG.standard_exchange, "v2": PRODUCTION_CONFIG.exchange_v3}

_DEPOSIT_WALLET: Final = 3
_ORDER: Final = (
    "uint256 salt,address maker,address signer,uint256 tokenId,uint256 makerAmount,uint256 takerAmount,"
    "uint8 side,uint8 signatureType,uint256 timestamp,bytes32 metadata,bytes32 builder"
)
_WRAPPED_ORDER: Final = (
    "Order contents,string name,string version,uint256 chainId,address verifyingContract,bytes32 salt"
)


def _typed(domain: dict[str, Any], message: dict[str, Any], **types: str) -> SignableMessage:
    fields = {
        name: [dict(zip(("type", "name"), field.split(), strict=True)) for field in spelled.split(",")]
        for name, spelled in types.items()
    }
    return encode_typed_data({"chainId": CHAIN_ID, **domain}, fields, message)


def _signer(message: SignableMessage, signature: str) -> str:
    try:
        return Account.recover_message(message, signature=signature).lower()
    except Exception:  # each layer below has errors of its own for bytes that are no signature
        return ""


def _wallet_domain(address: str) -> dict[str, Any]:
    return {"name": "DepositWallet", "version": "1", "verifyingContract": address}


def wallets_of(signer: str) -> dict[str, int]:
    """The wallets that a key controls, each with its signature type."""
    config = PRODUCTION_CONFIG.wallet_derivation
    return {
        signer: 0,
        wallet.derive_proxy_wallet_address(signer, config).lower(): 1,
        wallet.derive_safe_wallet_address(signer, config).lower(): 2,
        wallet.derive_beacon_deposit_wallet_address(signer, config).lower(): _DEPOSIT_WALLET,
        wallet.derive_uups_deposit_wallet_address(signer, config).lower(): _DEPOSIT_WALLET,
    }


def login_signer(address: str, timestamp: str, nonce: int, signature: str) -> str:
    claim = "This message attests that I control the given wallet"
    message = _typed(
        {"name": "ClobAuthDomain", "version": "1"},
        {"address": address, "timestamp": timestamp, "nonce": nonce, "message": claim},
        ClobAuth="address address,string timestamp,uint256 nonce,string message",
    )
    return _signer(message, signature)


def order_id_and_signer(order: SignedOrder, version: str) -> tuple[str, str]:
    """An order's id is its EIP-712 hash, so a client can know it before sending."""
    domain = {"name": "Polymarket CTF Exchange", "version": "2" if version == "v1" else "3"}
    domain["verifyingContract"] = EXCHANGES[version]
    contents = {
        "salt": order.salt,
        "maker": order.maker,
        "signer": order.signer,
        "tokenId": int(order.token_id),
        "makerAmount": order.maker_amount,
        "takerAmount": order.taker_amount,
        "side": int(order.side == "SELL"),
        "signatureType": order.signature_type,
        "timestamp": order.timestamp,
        "metadata": order.metadata,
        "builder": order.builder,
    }
    plain = _typed(domain, contents, Order=_ORDER)
    order_id = "0x" + keccak(b"\x19\x01" + plain.header + plain.body).hex()
    if order.signature_type != _DEPOSIT_WALLET:
        return order_id, _signer(plain, order.signature)
    # A deposit wallet signs the order wrapped in its own domain, and appends what it wrapped (ERC-7739).
    wrapper = {"contents": contents, "chainId": CHAIN_ID, "salt": bytes(32), **_wallet_domain(order.signer)}
    spelled = f"Order({_ORDER})".encode()
    trailer = (plain.header + plain.body + spelled + len(spelled).to_bytes(2)).hex()
    wrapped = _typed(domain, wrapper, TypedDataSign=_WRAPPED_ORDER, Order=_ORDER)
    return order_id, _signer(wrapped, order.signature[:132]) if order.signature[132:] == trailer else ""


def batch_signer(batch: Batch, nonce: int, signature: str) -> str:
    calls = [{"target": call.target, "value": call.value, "data": call.data} for call in batch.calls]
    message = _typed(
        _wallet_domain(batch.deposit_wallet),
        {"wallet": batch.deposit_wallet, "nonce": nonce, "deadline": batch.deadline, "calls": calls},
        Batch="address wallet,uint256 nonce,uint256 deadline,Call[] calls",
        Call="address target,uint256 value,bytes data",
    )
    return _signer(message, signature)
