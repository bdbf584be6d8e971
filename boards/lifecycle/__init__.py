"""Every state change of a board, card, grant or run.

Each verb takes the `core.change.Change` it belongs to, and so runs under the owner's lock and is audited in the same
transaction. Models given to a verb must have been read inside that change.
"""
