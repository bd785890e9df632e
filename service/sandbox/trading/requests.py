"""The bodies that an account sends."""

from typing import Annotated, Literal, TypeVar

import msgspec

Address = Annotated[str, msgspec.Meta(pattern="^0x[0-9a-fA-F]{40}$")]
Hex = Annotated[str, msgspec.Meta(pattern="^0x([0-9a-fA-F]{2})*$")]
_Word = Annotated[str, msgspec.Meta(pattern="^0x[0-9a-fA-F]{64}$")]
_Whole = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
_Amount = Annotated[int, msgspec.Meta(gt=0, le=10**15)]
_Body = TypeVar("_Body")


def read(body: bytes, shape: type[_Body]) -> _Body:
    """The venue sends and takes most numbers as strings."""
    return msgspec.json.decode(body, type=shape, strict=False)


class SignedOrder(msgspec.Struct, frozen=True, rename="camel"):
    salt: _Whole
    maker: Address
    signer: Address
    token_id: str
    maker_amount: _Amount
    taker_amount: _Amount
    side: Literal["BUY", "SELL"]
    signature_type: Literal[0, 1, 2, 3]
    timestamp: _Whole
    metadata: _Word
    builder: _Word
    signature: Hex
    expiration: _Whole = 0


class Posted(msgspec.Struct, frozen=True, rename="camel"):
    order: SignedOrder
    owner: str
    order_type: Literal["GTC", "GTD", "FAK", "FOK"] = "GTC"
    post_only: bool = False


class Call(msgspec.Struct, frozen=True):
    target: Address
    value: _Whole
    data: Hex


class Batch(msgspec.Struct, frozen=True, rename="camel"):
    deposit_wallet: Address
    deadline: _Whole
    calls: list[Call]


class Relayed(msgspec.Struct, frozen=True, rename="camel"):
    type: Literal["WALLET"]
    nonce: _Whole
    signature: Hex
    deposit_wallet_params: Batch
