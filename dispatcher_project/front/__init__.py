"""Carries HTTP requests from the event loop to Django views on a fixed set of threads, and back."""
