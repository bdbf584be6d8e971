"""The owner's pages inside the Django admin."""
