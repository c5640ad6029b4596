from __future__ import annotations

import base64
import builtins
import json
import math
import time
from collections.abc import Iterable, Iterator
from typing import Any

from ._documents import Document, document_of, path_of, with_key
from ._http import Http
from .errors import BerthError

LONG_POLL_SECONDS = 30.0
# A part of a list may take this much as JSON, which leaves room in the body for the rest of the job.
PART_BYTES = 256 * 1024


def _parts_of(items: Iterable[str]) -> list[list[str]]:
    parts: list[list[str]] = [[]]
    room = PART_BYTES
    for item in items:
        size = len(json.dumps(item)) + len(", ")
        if size > room and parts[-1]:
            parts.append([])
            room = PART_BYTES
        parts[-1].append(item)
        room -= size
    return parts


class Jobs:
    """Jobs are kept by Berth until they are done. Wherever a method takes `job`, that is an id or a name of yours."""

    def __init__(self, http: Http) -> None:
        self._http = http

    def submit(self, **fields: Any) -> Document:
        """Stores a job and returns it. It takes `command`, a request's fields, and `array` or `each` for many tasks."""
        document = with_key(document_of(fields))
        if isinstance(document.get("each"), str):
            raise BerthError("invalid", "each must be a list of items, not one text.")
        first, *rest = _parts_of(document.get("each", []))
        if "each" in document:
            document["each"] = first
        if rest:
            document["eachCount"] = len(first) + sum(map(len, rest))
        job = self._http.call("POST", "/v1/jobs", document)
        offset = len(first)
        for items in rest:
            job = self._http.call("POST", path_of("jobs", job["id"], "/items"), {"offset": offset, "items": items})
            offset += len(items)
        return job

    def get(self, job: str) -> Document:
        return self._http.call("GET", path_of("jobs", job))

    def list(self, **filters: Any) -> builtins.list[Document]:
        """Lists the jobs that wait or run. It takes `all`, `state`, `principal` and `environment`."""
        return [*self._http.items("/v1/jobs", document_of(filters))]

    def tasks(self, job: str, state: str | None = None) -> Iterator[Document]:
        return self._http.items(path_of("jobs", self.get(job)["id"], "/tasks"), {"state": state})

    def wait(self, job: str, timeout: float = math.inf) -> Document:
        """Returns the job once it has ended, in whatever state. Raises TimeoutError after `timeout` seconds."""
        give_up_at = time.monotonic() + timeout
        latest = self.get(job)
        while latest["state"] in ("waiting", "running"):
            left = give_up_at - time.monotonic()
            if left <= 0:
                raise TimeoutError(f"Job {latest['id']} is still {latest['state']}.")
            try:
                latest = self._http.call("GET", path_of("jobs", latest["id"]), wait=min(left, LONG_POLL_SECONDS))
            except BerthError as error:
                # The job outlasts an outage, and so does the wait for it.
                if not error.is_transient:
                    raise
                time.sleep(1)
        return latest

    def cancel(self, job: str, index: int | None = None) -> Document:
        """Cancels the job, or only the task with this index."""
        return self._http.call("DELETE", path_of("jobs", self.get(job)["id"]), query={"index": index})

    def retry(self, job: str) -> Document:
        """Runs the failed and the cancelled tasks again. It is sent once, since a repeat could run more of them."""
        return self._http.call_once("POST", path_of("jobs", job, "/retry"), {})

    def output(self, job: str, index: int = 0) -> bytes:
        """Gives what the latest attempt of a task has written so far, on stdout and stderr together."""
        attempt = self._http.call("GET", path_of("find", f"{job}:{index}")).get("reservation")
        chunks: builtins.list[bytes] = []
        offset = 0
        while attempt:
            page = self._http.call("GET", path_of("reservations", attempt, "/logs"), query={"offset": offset})
            chunks.extend(base64.b64decode(chunk["data"]) for chunk in page["chunks"])
            if page["done"] or page["nextOffset"] == offset:
                break
            offset = page["nextOffset"]
        return b"".join(chunks)
