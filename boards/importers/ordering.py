"""Moved to `reading`."""

from boards.importers.reading.ordering import BOARD_ORDERS as BOARD_ORDERS
