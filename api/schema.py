import re
from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema


class Schema(AutoSchema):
    def get_operation_id(self) -> str:
        return self.method.lower() + re.sub(r"[A-Z]", lambda upper: f"_{upper[0].lower()}", type(self.view).__name__)

    def get_tags(self) -> list[str]:
        return [getattr(self.view, "tag", "") or type(self.view).__module__.rpartition(".")[2]]

    def _is_list_view(self, serializer: Any = None) -> bool:
        # Lists declare their own page.
        return False


class Bearer(OpenApiAuthenticationExtension):
    target_class = "api.base.BearerAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
