"""Tokens, and what they cost."""

from collections.abc import Mapping
from typing import NamedTuple


class Usage(NamedTuple):
    """`cost` is None where the price is unknown."""

    tokens: int = 0
    cost: float | None = None

    def plus(self, other: "Usage") -> "Usage":
        costs = [cost for cost in (self.cost, other.cost) if cost is not None]
        return Usage(self.tokens + other.tokens, sum(costs) if costs else None)

    def minus(self, other: "Usage") -> "Usage":
        return Usage(self.tokens - other.tokens, max((self.cost or 0) - (other.cost or 0), 0))


NOTHING = Usage()


class Request(NamedTuple):
    """The tokens of one call to a model. `input` includes those read from and written to the cache."""

    model: str
    input: int
    output: int
    cache_read: int = 0
    cache_write: int = 0

    def priced(self) -> Usage:
        """From the prices that come with genai-prices. Nothing is fetched."""
        import genai_prices

        tokens = genai_prices.Usage(
            input_tokens=self.input,
            output_tokens=self.output,
            cache_read_tokens=self.cache_read,
            cache_write_tokens=self.cache_write,
        )
        try:
            cost = float(genai_prices.calc_price(tokens, self.model).total_price)
        except (LookupError, ValueError):
            cost = None
        return Usage(self.input + self.output, cost)


def model_id(display_name: str) -> str:
    """Turns a name such as "Gemini 3.1 Pro (High)" into the form that prices are listed by."""
    return "-".join(display_name.partition("(")[0].lower().split())


def count(fields: Mapping[str, object], *names: str) -> int:
    return sum(value for name in names if isinstance(value := fields.get(name), int))
