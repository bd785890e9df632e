import pytest
from polymarket import RelayerApiKey, RequestRejectedError, TransactionFailedError

from papergate.engine.units import MICRO
from support.sandbox import ADDRESS, in_virtual_time, trading


@pytest.mark.parametrize("v2_ids", [0, 1])
@pytest.mark.parametrize("wallet", [ADDRESS, None], ids=["plain key", "deposit wallet"])
@in_virtual_time
async def test_split_merge_sell_and_redeem(wallet, v2_ids):
    api_key = RelayerApiKey(key="any", address=ADDRESS)
    async with trading(wallet=wallet, api_key=api_key, v2_ids=v2_ids) as (venue, client, _):
        listing, account = venue.listing, venue.account
        await (await client.split_position(condition_id=listing.condition_id, amount=30 * MICRO)).wait()
        await (await client.merge_positions(condition_id=listing.condition_id, amount=10 * MICRO)).wait()
        with pytest.raises(TransactionFailedError):
            await (await client.split_position(condition_id=listing.condition_id, amount=10**12)).wait()
        sale = await client.create_market_order(
            asset_id=listing.tokens[0], side="SELL", shares=8, min_price="0.5"
        )
        await client.post_order(sale)
        await venue.until(640)
        cash = 9_980 * MICRO + 4_640_000 - 97_440
        assert (account.cash, [account.shares[token] / MICRO for token in listing.tokens]) == (cash, [12, 20])
        await (await client.redeem_positions(condition_id=listing.condition_id)).wait()
        assert account.cash == cash + 12 * listing.payout[0] + 20 * listing.payout[1]
        assert not +account.shares
        assert "approve" not in account.chain_calls


@in_virtual_time
async def test_an_account_without_approvals_cannot_trade():
    async with trading() as (venue, client, _):
        venue.account.approved = False
        signed = await client.create_limit_order(
            asset_id=venue.listing.tokens[0], price="0.5", size=5, side="BUY"
        )
        with pytest.raises(RequestRejectedError, match="allowance"):
            await client.post_order(signed)
        assert set((await client.get_balance_allowance(asset_type="COLLATERAL")).allowances.values()) == {0}
        await client.place_limit_order(asset_id=venue.listing.tokens[0], price="0.5", size=5, side="BUY")
        assert venue.account.chain_calls == ["approve"]  # which is why a broker must not use place_*
