"""Compares a plan with the cards that a board already has, and decides what changes."""
