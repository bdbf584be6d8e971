"""Boards, cards, grants, dependencies, runs and the lifecycle that changes them."""
