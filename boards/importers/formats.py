"""Moved to `reading`."""

from boards.importers.reading.formats import FORMATS as FORMATS
