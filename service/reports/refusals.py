"""Why a study's orders never reached the book, and what to change."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Final

from ...storage.results import Results
from ...validation.results import Floats
from .model import Label

_NEWEST_ORDERS: Final = 500
_CURES: Final = {
    "max_loss": "they could have lost more than max_loss_usd, fee included. Raise that, or stake less",
    "cash": "the bankroll was spent or tied up. Raise bankroll_usd, or stake less",
    "shares": "they sold more than was sellable. Check w.sellable first",
    "tick": "their limit was off the tick. Use w.round_down or w.round_up",
    "minimum": "they were under the venue’s minimum of 1 dollar or 5 shares. Stake more",
    "expiry": "expires_s was under 120. Raise it",
    "post_only": "they were post-only and would have crossed. Quote further from the other side",
}


def refusal_labels(results: Results, ids: Sequence[str], totals: Mapping[str, Floats]) -> list[Label]:
    """One label if most orders were refused, with the commonest reason of late."""
    if not totals or 2 * (refused := totals["refused"].sum()) <= (sent := totals["orders"].sum()):
        return []
    orders = results.orders(ids, newest_first=True, limit=_NEWEST_ORDERS)
    reasons = Counter[str](orders["reason"][orders["status"] == "refused"])
    text = f"Of {sent:,.0f} orders, {refused:,.0f} never reached the book."
    for reason, _ in reasons.most_common(1):
        text += f" The usual reason: {_CURES.get(reason, reason.replace('_', ' '))}."
    return [Label(name="refused", title="Orders refused", text=text)]
