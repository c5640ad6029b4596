from __future__ import annotations

import threading
import time
from datetime import datetime

from ._documents import Document, path_of
from ._http import ANSWER_SECONDS, Http
from .errors import BerthError

# The holder gives up after this part of a lease, which leaves it time to stop before anyone else is granted.
USABLE_PART = 0.9
# An eviction is learned of at the next renewal, so renewals come at least this often.
LONGEST_PAUSE_SECONDS = 2.0
RETRY_PAUSE_SECONDS = 0.25


def _seconds(time_text: str) -> float:
    return datetime.fromisoformat(time_text.replace("Z", "+00:00")).timestamp()


class Lease:
    """A reservation that renews itself in a thread. Leaving its `with` block releases it."""

    def __init__(self, http: Http, reservation: Document) -> None:
        self.id: str = reservation["id"]
        self.fencing_token: int = reservation["fencingToken"]
        self.members: list[Document] = reservation["members"]
        #: This is the reservation as it was last heard of.
        self.reservation = reservation
        #: This is set when the work must stop: the reservation is over or being taken back, or cannot be renewed.
        self.lost = threading.Event()
        #: This says why, once `lost` is set.
        self.error: BerthError | None = None
        self._http = http
        self._lock = threading.RLock()
        self._give_up: threading.Timer | None = None
        self._pause_seconds = LONGEST_PAUSE_SECONDS
        self._is_released = False
        # The grant may be old, so only a renewal tells how long the lease has left.
        asked_at = time.monotonic()
        self._hear(http.call("POST", path_of("reservations", self.id, "/renew"), {}), asked_at)
        threading.Thread(target=self._keep_renewing, name=f"berth lease {self.id}", daemon=True).start()

    @property
    def env(self) -> dict[str, str]:
        """These variables show a program the granted GPUs and ports of the first member, on that member's node."""
        member = self.members[0]
        variables = {**member["env"], "BERTH_RESERVATION_ID": self.id}
        if "CUDA_VISIBLE_DEVICES" in variables:
            # CUDA would otherwise number the fastest card first, where Berth follows the bus.
            variables["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID"
        if member["ports"]:
            variables["BERTH_PORT"] = str(member["ports"][0])
            variables["BERTH_PORTS"] = ",".join(map(str, member["ports"]))
        return variables

    def release(self) -> Document:
        """Call it once the work has stopped, also after `lost` is set: that frees the resources at once."""
        self._lose(BerthError("ended", f"Reservation {self.id} was released."))
        if not self._is_released:
            self.reservation = self._http.call("DELETE", path_of("reservations", self.id))
            self._is_released = True
        return self.reservation

    def __enter__(self) -> Lease:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.release()
        except BerthError as error:
            # The lease runs out by itself, so an outage need not fail work that is done.
            if not error.is_transient and error.code != "not_found":
                raise

    def _keep_renewing(self) -> None:
        pause = self._pause_seconds
        while not self.lost.wait(pause):
            asked_at = time.monotonic()
            timeout = min(ANSWER_SECONDS, 3 * self._pause_seconds)
            try:
                renewed = self._http.call_once("POST", path_of("reservations", self.id, "/renew"), {}, timeout=timeout)
                self._hear(renewed, asked_at)
                pause = self._pause_seconds
            except BerthError as error:
                if not error.is_transient:
                    self._lose(error)
                pause = RETRY_PAUSE_SECONDS

    def _hear(self, reservation: Document, asked_at: float) -> None:
        """`asked_at` is a time on the monotonic clock from before Berth renewed the lease."""
        with self._lock:
            if self.lost.is_set():
                return
            self.reservation = reservation
            if reservation["fencingToken"] != self.fencing_token:
                self._lose(BerthError("ended", f"The store lost the grant of reservation {self.id}."))
            elif reservation["state"] != "active":
                why = reservation.get("notice") or reservation.get("reason")
                problem = f"Reservation {self.id} is {reservation['state']}: {why}"
                self._lose(BerthError("ended", problem, {"reservation": reservation}))
            elif "expiresAt" in reservation:
                self._count_down(reservation, asked_at)

    def _count_down(self, reservation: Document, asked_at: float) -> None:
        """Only a difference of Berth's own times is used, so this machine's wall clock does not matter."""
        left_seconds = _seconds(reservation["expiresAt"]) - _seconds(reservation["renewedAt"])
        if reservation["expiresAt"] == reservation.get("deadline"):
            error = BerthError("ended", f"Reservation {self.id}: Its duration is up.")
            usable_seconds = max(left_seconds * USABLE_PART, left_seconds - 1)
        else:
            error = BerthError("unavailable", f"Reservation {self.id}: Its lease could not be renewed in time.")
            usable_seconds = left_seconds * USABLE_PART
        self._pause_seconds = min(LONGEST_PAUSE_SECONDS, max(RETRY_PAUSE_SECONDS, left_seconds / 3))
        if self._give_up:
            self._give_up.cancel()
        # A timer of its own gives up on time even while a renewal hangs.
        self._give_up = threading.Timer(asked_at + usable_seconds - time.monotonic(), self._lose, [error])
        self._give_up.daemon = True
        self._give_up.start()

    def _lose(self, error: BerthError) -> None:
        with self._lock:
            if self._give_up:
                self._give_up.cancel()
            self.error = self.error or error
            self.lost.set()
