"""The fault suite: clients work against a real instance while it is broken, then a checker reads the records.

Run it with `python -m tests.trust.faults`.
"""
