"""The git work that takes a card to the board's branch. Nothing here talks to the server.

All but `checks` and `landing` is blocking code, which jobs call on threads. A step is thus never cancelled half way.
"""
