"""Agents, their tokens, their presence and model scores."""
