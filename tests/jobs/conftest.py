from tests.core.conftest import db

__all__ = ["db"]
