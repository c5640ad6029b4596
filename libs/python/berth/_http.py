"""Calls Berth's HTTP API. Each call has a connection of its own, so any thread can make one."""

from __future__ import annotations

import http.client
import json
import random
import ssl
import time
from collections.abc import Iterator
from urllib.parse import urlencode, urlsplit

from ._context import Context
from ._documents import Document
from .errors import BerthError

ANSWER_SECONDS = 15.0
FIRST_PAUSE_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 1.0
MOST_ANSWER_BYTES = 16 * 2**20
# This is OpenSSL's X509_V_FLAG_PARTIAL_CHAIN, for which Python 3.9 has no name. It lets a certificate vouch for itself.
PARTIAL_CHAIN = 0x80000


def _tls_context(trusted: bytes, check_name: bool) -> ssl.SSLContext:
    if not trusted:
        return ssl.create_default_context()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname = check_name
    tls.verify_flags |= PARTIAL_CHAIN
    tls.load_verify_locations(cadata=trusted)
    return tls


def _query_text(query: Document) -> str:
    given = {name: value for name, value in query.items() if value is not None}
    return urlencode({name: json.dumps(value) if isinstance(value, bool) else value for name, value in given.items()})


class Http:
    def __init__(self, context: Context, retry_seconds: float) -> None:
        self._context = context
        self._retry_seconds = retry_seconds
        self._address = urlsplit(context.url)
        if self._address.scheme not in ("http", "https") or not self._address.hostname:
            raise BerthError("invalid", f"{context.url} is not an http or https address.")
        self._by_pin = _tls_context(context.trusted, check_name=False) if context.trusted else None
        self._by_name = _tls_context(context.trusted, check_name=True) if self._address.scheme == "https" else None

    def call(
        self, method: str, path: str, body: Document | None = None, query: Document | None = None, wait: float = 0
    ) -> Document:
        """Tries again while Berth is unavailable or overloaded, so the call must be safe to repeat.

        With `wait`, Berth may keep its answer back for that many seconds.
        """
        if wait:
            query = {**(query or {}), "wait": f"{round(wait * 1000)}ms"}
        give_up_at = None
        pause = FIRST_PAUSE_SECONDS
        while True:
            try:
                return self.call_once(method, path, body, query, ANSWER_SECONDS + wait)
            except BerthError as error:
                give_up_at = give_up_at or time.monotonic() + self._retry_seconds
                if not error.is_transient or time.monotonic() + pause > give_up_at:
                    raise
            time.sleep(random.uniform(pause / 2, pause))
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def items(self, path: str, query: Document) -> Iterator[Document]:
        """Yields the items of every page of a list."""
        cursor = None
        while True:
            page = self.call("GET", path, query={**query, "cursor": cursor})
            yield from page["items"]
            cursor = page["next"]
            if cursor is None:
                return

    def call_once(
        self,
        method: str,
        path: str,
        body: Document | None = None,
        query: Document | None = None,
        timeout: float = ANSWER_SECONDS,
    ) -> Document:
        target = f"{self._address.path}{path}?{_query_text(query or {})}".rstrip("?")
        try:
            status, content = self._exchange(method, target, body, timeout)
        except ssl.SSLCertVerificationError as error:
            problem = f"The certificate of {self._context.url} is not the trusted one: {error.verify_message}."
            raise BerthError("unauthenticated", problem) from None
        except (OSError, http.client.HTTPException) as error:
            raise BerthError("unavailable", f"Cannot reach Berth at {self._context.url}: {error}") from None
        return self._read_answer(status, content)

    def _exchange(self, method: str, target: str, body: Document | None, timeout: float) -> tuple[int, bytes]:
        headers = {"Authorization": f"Bearer {self._context.token}"}
        content = None if body is None else json.dumps(body, ensure_ascii=False).encode()
        if content:
            headers["Content-Type"] = "application/json"
        connection = self._connect(timeout)
        try:
            connection.request(method, target, content, headers)
            response = connection.getresponse()
            return response.status, response.read(MOST_ANSWER_BYTES)
        finally:
            connection.close()

    def _connect(self, timeout: float) -> http.client.HTTPConnection:
        """A server that holds the very certificate that is trusted is the right one under any name."""
        host = self._address.netloc
        if not self._by_name:
            return http.client.HTTPConnection(host, timeout=timeout)
        if self._by_pin:
            connection = http.client.HTTPSConnection(host, timeout=timeout, context=self._by_pin)
            connection.connect()
            certificate = connection.sock.getpeercert(binary_form=True)
            if certificate and certificate in self._context.trusted:
                return connection
            connection.close()
        return http.client.HTTPSConnection(host, timeout=timeout, context=self._by_name)

    def _read_answer(self, status: int, content: bytes) -> Document:
        try:
            answer: Document = json.loads(content)
            if status < 300:
                return answer
            details = answer["error"]
            error = BerthError(details.pop("code"), details.pop("message"), details)
        except (ValueError, KeyError, TypeError, AttributeError):
            # A proxy in front of Berth may answer in its own way while Berth is down, or an answer may be cut short.
            error = BerthError(
                "unavailable", f"The answer of {self._context.url}, with status {status}, is not Berth's."
            )
        raise error
