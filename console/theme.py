from typing import Any

UNFOLD: dict[str, Any] = {"SITE_TITLE": "Dispatcher", "SITE_HEADER": "Dispatcher"}
