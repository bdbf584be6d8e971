"""The model screens. Importing this package registers them."""

from console.admin import agents, boards, bus, cards, owners, records, settings

__all__ = ["agents", "boards", "bus", "cards", "owners", "records", "settings"]
