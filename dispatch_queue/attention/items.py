from typing import NamedTuple

#: The list shows this many of each kind.
MOST = 100


class Item(NamedTuple):
    kind: str
    #: The same for as long as it is the same trouble.
    key: str
    detail: str
    board: str | None = None
    card: str | None = None
    agent: str | None = None
    #: What a person can do about it, with the command if there is one.
    cure: str = ""
    #: For a kind with several causes, which one it is.
    cause: str | None = None
