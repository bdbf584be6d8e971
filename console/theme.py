"""The UNFOLD setting. The settings module imports this, so it imports no app."""

from typing import Any

from django.templatetags.static import static

_WEIGHTS = (50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 950)
# Lightness and chroma for each weight. The accent's hue is the reader's choice: see tokens.css.
_ACCENT = "97 .014,94 .03,88 .06,80 .1,72 .14,62 .17,52 .18,46 .16,40 .14,35 .11,27 .08"
_GREY = "98.5 .002,96.6 .003,92.5 .005,87 .007,71 .012,53 .015,44 .015,33 .012,26 .01,19.5 .008,16 .007"


def _scale(steps: str, hue: str) -> dict[str, str]:
    shades = (step.replace(" ", "% ") for step in steps.split(","))
    return {str(weight): f"oklch({shade} {hue})" for weight, shade in zip(_WEIGHTS, shades, strict=True)}


def _asset(path: str) -> Any:
    return lambda request: static(f"console/{path}")


UNFOLD: dict[str, Any] = {
    "SITE_TITLE": "Dispatcher",
    "SITE_HEADER": "Dispatcher",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": _asset("mark.svg")}],
    "BORDER_RADIUS": "7px",
    "COLORS": {"base": _scale(_GREY, "275"), "primary": _scale(_ACCENT, "var(--hue)")},
    "STYLES": [_asset(f"{name}.css") for name in ("tokens", "shell", "parts", "forms", "pages", "review", "team")],
    "SCRIPTS": [
        _asset(f"{name}.js")
        for name in ("controls", "drafts", "live", "output", "palette", "plan", "preferences", "review", "team")
    ],
}
