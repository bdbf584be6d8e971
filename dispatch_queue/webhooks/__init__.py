"""Signed calls out: wakes for deployed agents, and notices for their owner."""
