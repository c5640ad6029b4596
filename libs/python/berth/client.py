from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Iterator
from typing import Any

from ._context import find_context
from ._documents import Document, document_of, path_of, with_key
from ._http import Http
from ._machine import label_of_this_machine
from .errors import BerthError
from .jobs import LONG_POLL_SECONDS, Jobs
from .lease import Lease

# A program that dies gives its hardware back within this time.
HOLD_TTL = "30s"


def connect(
    url: str | None = None,
    *,
    token: str | None = None,
    join: str | None = None,
    home: str | os.PathLike[str] | None = None,
    ca_file: str | None = None,
    retry_seconds: float = 15,
) -> Client:
    """Finds the cluster as the `berth` command does, and checks the token.

    A call goes on trying for `retry_seconds` while Berth is unavailable or overloaded.
    """
    http = Http(find_context(url, token, join, home, ca_file), retry_seconds)
    return Client(http, http.call("GET", "/v1/whoami")["name"])


class Client:
    """A request's fields are keyword arguments, and answers are dictionaries. Threads may share a client."""

    def __init__(self, http: Http, principal: str) -> None:
        self.principal = principal
        self.jobs = Jobs(http)
        self._http = http
        self._leases: set[Lease] = set()

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases the leases that `hold` has given, and that are still held."""
        for lease in [*self._leases]:
            lease.__exit__()
        self._leases.clear()

    def hold(self, **request: Any) -> Lease:
        """Reserves, waits for the grant, and renews it until it is released."""
        lease = Lease(self._http, self._until_granted(self._submit({"ttl": HOLD_TTL, **request})))
        self._leases.difference_update([one for one in [*self._leases] if one.reservation["state"] == "ended"])
        self._leases.add(lease)
        return lease

    def reserve(self, **request: Any) -> Document:
        """Reserves, and returns the grant, which lasts for its `ttl` unless it is renewed.

        A booking is returned at once, while it is still queued, and so is a request with `not_before` and no `wait`.
        """
        reservation = self._submit(request)
        is_for_later = "booking" in reservation or ("notBefore" in reservation and request.get("wait") is None)
        return reservation if is_for_later else self._until_granted(reservation)

    def explain(self, **request: Any) -> Document:
        """Tries a request without reserving. One that does not fit is an answer, with `fits` false, and no error."""
        return self._http.call("POST", "/v1/explain", self._request_of(request))

    def renew(self, id: str, ttl: str | float | None = None) -> Document:
        return self._http.call("POST", path_of("reservations", id, "/renew"), document_of({"ttl": ttl}))

    def extend(self, id: str, by: str | float) -> Document:
        """Lengthens a reservation's `duration`."""
        return self._http.call("POST", path_of("reservations", id, "/extend"), with_key({"by": by}))

    def release(self, id: str) -> Document:
        return self._http.call("DELETE", path_of("reservations", id))

    def show(self, id: str) -> Document:
        return self._http.call("GET", path_of("reservations", id))

    def reservations(self, **filters: Any) -> list[Document]:
        """Lists the live reservations. It takes `state`, `principal`, `environment` and `node`."""
        return [*self._http.items("/v1/reservations", document_of(filters))]

    def nodes(self, **filters: Any) -> list[Document]:
        """Lists the fleet. It takes `state`, and `label` as KEY=VALUE."""
        return [*self._http.items("/v1/nodes", document_of(filters))]

    def events(self, follow: bool = True, **filters: Any) -> Iterator[Document]:
        """Yields events in order, with no gap and no repeat. With `follow` false it ends at the newest.

        It starts at the oldest event kept, or as `after`, `since` or `from_now` says. `type`, `node` and `environment`
        filter it.
        """
        query = document_of(filters)
        # The first page is read at once, so that `from_now` means the time of this call.
        return self._events_from(self._http.call("GET", "/v1/events/page", query=query), query, follow)

    def _events_from(self, page: Document, query: Document, follow: bool) -> Iterator[Document]:
        while True:
            yield from page["items"]
            if page["caughtUp"] and not follow:
                return
            query = {**query, "after": page["next"], "since": None, "fromNow": None}
            page = (
                self._poll("/v1/events/page", query)
                if follow
                else self._http.call("GET", "/v1/events/page", query=query)
            )

    def _poll(self, path: str, query: Document | None = None) -> Document:
        """Waits for news, through any outage."""
        while True:
            try:
                return self._http.call("GET", path, query=query, wait=LONG_POLL_SECONDS)
            except BerthError as error:
                if not error.is_transient:
                    raise
            time.sleep(1)

    def _request_of(self, fields: Document) -> Document:
        request = document_of(fields)
        if not request.pop("here", False):
            return request
        wanted = request.get("nodes")
        here = self.nodes(label=label_of_this_machine())
        ids = [node["id"] for node in here if not wanted or node["id"] in wanted or node["name"] in wanted]
        if not ids:
            problem = "None of the nodes is this machine." if here else "No agent runs on this machine."
            raise BerthError("unsatisfiable", problem)
        return {**request, "nodes": ids}

    def _submit(self, fields: Document) -> Document:
        return self._http.call("POST", "/v1/reservations", with_key(self._request_of(fields)))

    def _until_granted(self, reservation: Document) -> Document:
        try:
            while reservation["state"] == "queued":
                reservation = self._poll(path_of("reservations", reservation["id"]))
        except BaseException:
            # After Ctrl-C no one would take the grant.
            with contextlib.suppress(BerthError):
                self.release(reservation["id"])
            raise
        if reservation["fencingToken"] > 0:
            return reservation
        details = {"reservation": reservation}
        waiting = reservation.get("waiting")
        if reservation["reason"] == "timed_out" and waiting:
            raise BerthError(waiting["code"], f"The wait is over. {waiting['message']}", details)
        why = reservation.get("notice") or reservation["reason"]
        raise BerthError("ended", f"Reservation {reservation['id']} left the queue: {why}", details)
