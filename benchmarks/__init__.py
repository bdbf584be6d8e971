"""Starts the real product, drives it through its public interfaces, and compares it with the stack's floor."""
