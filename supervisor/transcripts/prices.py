"""Puts a price on a reply's usage: the user's own for that model, or else the list price from genai-prices.

Only the table that ships with that library is read, so nothing is fetched. Importing it is slow, and waits until a
reply names a model. It gives each model's rates, and the sum is made here, as its own would slow an audit down.
"""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from supervisor.core.events import Event, Usage, UsageKind
from supervisor.transcripts.usage import WEB_SEARCHES

if TYPE_CHECKING:
    from decimal import Decimal

    from genai_prices.types import PriceCalculation, TieredPrices

OwnPrices = Mapping[str, Mapping[str, float]]
"""The `prices` setting."""
Rate = tuple[tuple[int, float], ...]
"""Dollars by the size of the prompt above which they apply, the largest size first."""

PERIOD_SECONDS = 1800
"""List prices change with the date, and a few with the half hour of the day."""
LATEST_DATE = 1e10
LONGEST_NAME = 200
PRICED_LIKE = {"claude-opus-5-6": "claude-opus-5-5"}
"""Models that are newer than the library's table. The real-agent tests check each against its agent's own sum."""


class Price(NamedTuple):
    """Dollars for a million tokens, or for a thousand searches."""

    input: Rate
    output: Rate
    cache_read: Rate
    cache_write: Rate
    cache_write_1h: Rate
    web_search: Rate = ()
    context_limit: int | None = None

    def of(self, usage: Usage) -> float:
        size = 0 if usage.is_sum else usage.prompt_tokens
        tokens = (
            usage.input_tokens * _at_size(self.input, size)
            + usage.output_tokens * _at_size(self.output, size)
            + usage.cache_read_tokens * _at_size(self.cache_read, size)
            + usage.cache_write_tokens * _at_size(self.cache_write, size)
            + usage.cache_write_1h_tokens * _at_size(self.cache_write_1h, size)
        )
        return round(tokens / 1e6 + usage.web_searches * _at_size(self.web_search, size) / 1e3, 9)


def priced(usage: Usage, own: OwnPrices) -> Usage:
    """Gives it the cost at the user's own rates, or else the agent's figure if it has one, or else the list price."""
    if usage.kind is UsageKind.TOTAL and own:
        return replace(usage, cost_usd=None)  # The agent knows nothing of the user's rates.
    if not usage.model or usage.is_recalled or not (usage.prompt_tokens or usage.output_tokens or usage.web_searches):
        return usage
    at = usage.at if 0 < usage.at < LATEST_DATE else time.time()
    model, period = usage.model[:LONGEST_NAME], int(at // PERIOD_SECONDS)
    standard = _list_price(model, "", period)
    in_tier = _list_price(model, usage.tier, period) if usage.tier else standard
    rates = own.get(usage.model) or own.get(usage.model.rpartition("/")[2])
    price = _own_price(rates, standard, in_tier) if rates else in_tier
    if price is None:
        return usage
    return replace(
        usage,
        cost_usd=price.of(usage) if rates or usage.cost_usd is None else usage.cost_usd,
        context_limit=usage.context_limit or price.context_limit,
        missing=usage.missing or _missing_from(usage, price, has_tier=in_tier != standard),
    )


def _missing_from(usage: Usage, price: Price, has_tier: bool) -> str:
    if usage.tier == "fast" and not has_tier:
        return "the fast tier's premium"
    return WEB_SEARCHES if usage.web_searches and not price.web_search else ""


def with_prices(events: Iterable[Event], own: OwnPrices) -> Iterator[Event]:
    return (priced(event, own) if isinstance(event, Usage) else event for event in events)


def load_list_prices() -> None:
    """Does the slow part ahead of the first `priced`."""
    from genai_prices.data_snapshot import get_snapshot

    get_snapshot()


def _at_size(rate: Rate, prompt_tokens: int) -> float:
    for above, usd in rate:
        if prompt_tokens > above:
            return usd
    return 0.0


def _own_price(rates: Mapping[str, float], standard: Price | None, in_tier: Price | None) -> Price:
    """A tier scales the user's rates as it does the listed ones."""
    listed = _at_size(standard.input, 0) if standard else 0.0
    factor = _at_size(in_tier.input, 0) / listed if in_tier and listed else 1.0
    flat = {name: ((-1, usd * factor),) for name, usd in rates.items()}
    write = flat.get("cache_write", flat["input"])
    return Price(
        input=flat["input"],
        output=flat["output"],
        cache_read=flat.get("cache_read", flat["input"]),
        cache_write=write,
        cache_write_1h=flat.get("cache_write_1h", write),
        web_search=standard.web_search if standard else (),
        context_limit=int(rates.get("context_limit", 0)) or (standard.context_limit if standard else None),
    )


@lru_cache(maxsize=256)
def _list_price(model: str, tier: str, period: int) -> Price | None:
    found = _look_up(model, tier, datetime.fromtimestamp(period * PERIOD_SECONDS, UTC))
    if found is None or not (input_rate := _rate(found.model_price.input_mtok)):
        return None
    listed = found.model_price
    write = _rate(listed.cache_write_5m_mtok) or _rate(listed.cache_write_mtok) or input_rate
    return Price(
        input=input_rate,
        output=_rate(listed.output_mtok),
        cache_read=_rate(listed.cache_read_mtok) or input_rate,
        cache_write=write,
        cache_write_1h=_rate(listed.cache_write_1h_mtok) or write,
        web_search=_rate(listed.web_searches_kcount),
        context_limit=found.model.context_window,
    )


def _look_up(model: str, tier: str, when: datetime) -> PriceCalculation | None:
    """A name may begin with its provider, as in "openrouter/anthropic/claude-sonnet-4.5", or be Bedrock's."""
    import genai_prices

    provider, _, rest = model.partition("/")
    readings: list[tuple[str | None, str]] = [(provider, rest)] if rest else []
    readings.append((None, model.rpartition("/")[2]))
    if "anthropic." in model:
        readings.append(("aws", model.rpartition("/")[2]))
    if older := PRICED_LIKE.get(model.rpartition("/")[2]):
        readings.append((None, older))
    for provider_id, name in readings:
        with contextlib.suppress(LookupError):
            return genai_prices.calc_price(
                genai_prices.Usage(input_tokens=0, output_tokens=0),
                name,
                provider_id=provider_id,
                genai_request_timestamp=when,
                price_context={"speed": tier, "service_tier": tier} if tier else None,
            )
    return None


def _rate(listed: Decimal | TieredPrices | None) -> Rate:
    from genai_prices.types import TieredPrices

    if isinstance(listed, TieredPrices):
        return (*((tier.start, float(tier.price)) for tier in reversed(listed.tiers)), (-1, float(listed.base)))
    return () if listed is None else ((-1, float(listed)),)
