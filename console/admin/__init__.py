"""The model screens. Importing this package registers them."""

from console.admin import agents, boards, bus, cards, members, owners, records, schedules, settings

__all__ = ["agents", "boards", "bus", "cards", "members", "owners", "records", "schedules", "settings"]
