"""Berth's requests and answers are JSON documents, which Python sees as dictionaries."""

from __future__ import annotations

import re
import uuid
from typing import Any
from urllib.parse import quote

Document = dict[str, Any]

# Berth knows by this prefix that no one will ask again with the key, once the call is over.
MADE_UP_KEY = "made-up-"


def document_of(fields: Document) -> Document:
    """Turns keyword arguments such as `max_parallel` into fields such as `maxParallel`, and leaves out None."""
    return {_in_camel_case(name): value for name, value in fields.items() if value is not None}


def _in_camel_case(name: str) -> str:
    return re.sub(r"_([a-z])", lambda match: match[1].upper(), name)


def with_key(document: Document) -> Document:
    """With a key, a request that is sent twice is carried out once."""
    return {**document, "key": document.get("key") or f"{MADE_UP_KEY}{uuid.uuid4()}"}


def path_of(collection: str, id: str, rest: str = "") -> str:
    return f"/v1/{collection}/{quote(id, safe='')}{rest}"
