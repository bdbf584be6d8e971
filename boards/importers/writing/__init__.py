"""Stores what reading and merging decided."""
