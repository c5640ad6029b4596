"""Finds the cluster as the `berth` command does: arguments come first, then BERTH_* variables, then context.json."""

from __future__ import annotations

import base64
import json
import os
import re
import ssl
import zlib
from dataclasses import dataclass, field
from pathlib import Path

from .errors import BerthError

JOIN_PREFIX = "berth1:"
MOST_JOIN_BYTES = 2**20
CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


@dataclass(frozen=True)
class Context:
    url: str
    token: str = field(repr=False)
    # These are the certificates to trust, as DER, one after the other. Without any, the system's authorities count.
    trusted: bytes = field(repr=False)
    nats_url: str = field(default="", repr=False)


def _variable(name: str) -> str:
    return os.environ.get(f"BERTH_{name}", "")


def _der_of(pem: str) -> bytes:
    return b"".join(ssl.PEM_cert_to_DER_cert(one) for one in CERTIFICATE.findall(pem))


def _read_authority(file: str) -> bytes:
    try:
        trusted = _der_of(Path(file).read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise BerthError("invalid", f"Cannot read the certificate authority {file}: {error}") from None
    if not trusted:
        raise BerthError("invalid", f"{file} holds no PEM certificate.")
    return trusted


def _decode_join(join: str) -> Context:
    """A join string is deflated: three lines, a zero byte, and the certificates."""
    encoded = "".join(join.split()).partition(JOIN_PREFIX)[2]
    inflater = zlib.decompressobj()
    try:
        content = inflater.decompress(base64.urlsafe_b64decode(encoded + "=="), MOST_JOIN_BYTES)
        lines, _, trusted = content.partition(b"\0")
        nats_url, url, token = lines.decode().split("\n")
        if inflater.eof:
            return Context(url, token, trusted, nats_url)
    except (ValueError, zlib.error):
        pass
    raise BerthError("invalid", "This is not a whole join string. Copy it again from `berth token create`.")


def _read_context(file: Path) -> Context | None:
    if not file.exists():
        return None
    try:
        stored = json.loads(file.read_bytes())
        trusted = _der_of(stored.get("ca", ""))
        return Context(stored.get("httpUrl", ""), stored.get("token", ""), trusted, stored["natsUrl"])
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise BerthError("invalid", f"Cannot read {file}: {error}. Run `berth up` or `berth login` again.") from None


def find_context(
    url: str | None, token: str | None, join: str | None, home: str | os.PathLike[str] | None, ca_file: str | None
) -> Context:
    file = Path(home or _variable("HOME") or Path.home() / ".berth") / "context.json"
    join_string = join or ("" if url else _variable("JOIN"))
    given_url = (url or ("" if join_string else _variable("HTTP_URL"))).rstrip("/")
    stored = _decode_join(join_string) if join_string else _read_context(file)

    # A stored token is never sent to another server than its own. A join string with a URL is one by another address.
    if stored and not join_string:
        is_same = given_url == stored.url if given_url else _variable("NATS_URL") in ("", stored.nats_url)
        stored = stored if is_same else None
    stored = stored or Context("", "", b"")

    found_url = given_url or stored.url
    if not found_url:
        advice = "Start one with `berth up`, join one with `berth login`, or set BERTH_HTTP_URL and BERTH_TOKEN."
        raise BerthError("unavailable", f"The HTTP address of no Berth is known here. {advice}")
    found_token = (token or ("" if join else _variable("TOKEN")) or stored.token).strip()
    if not re.fullmatch(r"[\w-]+\.[\w-]+\.[\w-]+", found_token, re.ASCII):
        raise BerthError("unauthenticated", f"There is no Berth token for {found_url}. `berth token create` makes one.")
    needs_file = not stored.trusted and found_url.startswith("https:")
    authority = ca_file or (_variable("CA_FILE") if needs_file else "")
    return Context(found_url, found_token, _read_authority(authority) if authority else stored.trusted)
