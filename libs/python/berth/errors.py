from __future__ import annotations

from typing import Any


class BerthError(Exception):
    """Berth refused a call, or could not be reached.

    `code` is one of Berth's error codes, such as `no_capacity`. `details` has the rest of the error, such as `reasons`.
    """

    def __init__(self, code: str, message: str, details: dict[str, Any] | None = None) -> None:
        super().__init__(code, message, details)
        self.code = code
        self.message = message
        self.details = details or {}

    def __str__(self) -> str:
        return self.message

    @property
    def is_transient(self) -> bool:
        """The same call may succeed a little later."""
        return self.code in ("unavailable", "overloaded")
