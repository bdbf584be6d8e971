"""A shop, built as two projects."""

from typing import NamedTuple


class Step(NamedTuple):
    board: str
    key: str
    title: str
    priority: str = "medium"
    after: tuple[str, ...] = ()


BOARDS = {"api": "Shop API", "web": "Shop front"}
AGENTS = {"backend": ["api"], "frontend": ["web"], "floater": ["api", "web"]}
STEPS = [
    Step("api", "schema", "Design the database schema", "high"),
    Step("api", "products", "Serve the product list", after=("schema",)),
    Step("api", "accounts", "Add sign-up and sign-in", after=("schema",)),
    Step("api", "orders", "Take orders", "high", after=("products", "accounts")),
    Step("api", "reference", "Write the API reference", "low", after=("orders",)),
    Step("web", "layout", "Lay out the pages", "high"),
    Step("web", "logo", "Draw a logo", "low"),
    Step("web", "catalogue", "Show the catalogue", after=("layout",)),
    Step("web", "basket", "Add the basket", after=("layout",)),
    Step("web", "checkout", "Build the checkout", "urgent", after=("catalogue", "basket")),
]
#: By a card's key: the project that its agent asks, and what.
QUESTIONS = {
    "checkout": ("api", "What does POST /orders answer when an item is sold out?"),
    "products": ("web", "How many products does a page of the catalogue show?"),
}
#: By the project that answers.
ANSWERS = {"api": "409, with the ids of the items that are gone.", "web": "24, in a grid of four columns."}
