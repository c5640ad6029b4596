"""Waits for a reservation over HTTP, holds it, releases it, and reads its events. Standard library only.

Usage: python3 reserve.py ['{"gpu": 1}']
Set BERTH_HTTP_URL and BERTH_TOKEN to httpUrl and token of ~/.berth/context.json.
"""

import json
import os
import sys
import time
import urllib.error
import urllib.request
import uuid

ATTEMPTS = 10


class BerthError(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")
        self.code = error["code"]


def send(method, path, body=None, headers=None):
    """Tries again while Berth is unavailable or overloaded. That is safe for a request with a key."""
    request = urllib.request.Request(
        f"{os.environ['BERTH_HTTP_URL']}/v1/{path}",
        method=method,
        data=None if body is None else json.dumps(body).encode(),
        headers={
            "Authorization": f"Bearer {os.environ['BERTH_TOKEN']}",
            "Content-Type": "application/json",
            **(headers or {}),
        },
    )
    for attempt in range(1, ATTEMPTS + 1):
        try:
            return urllib.request.urlopen(request, timeout=60)
        except urllib.error.HTTPError as response:
            if response.code not in (429, 503) or attempt == ATTEMPTS:
                raise BerthError(json.load(response)["error"]) from None
            time.sleep(int(response.headers.get("Retry-After", 1)))


def call(method, path, body=None, headers=None):
    with send(method, path, body, headers) as response:
        return json.load(response)


def reserve(request):
    reservation = call("POST", "reservations", request, {"Idempotency-Key": str(uuid.uuid4())})
    while reservation["state"] == "queued":
        print("waiting:", reservation["waiting"]["message"], flush=True)
        reservation = call("GET", f"reservations/{reservation['id']}?wait=30s")
    if reservation["state"] != "active":
        raise BerthError({"code": "ended", "message": reservation["reason"]})
    return reservation


def events(after):
    with send("GET", "events", headers={"Last-Event-ID": str(after)}) as stream:
        for line in stream:
            if line.startswith(b"data:"):
                event = json.loads(line[len(b"data:") :])
                if "error" in event:
                    raise BerthError(event["error"])
                yield event


def main():
    request = json.loads(sys.argv[1]) if len(sys.argv) > 1 else {"resources": {"cpu": 1}}
    start = call("GET", "events/page?fromNow=true")["next"]
    reservation = reserve({"name": "from-python", "ttl": "1m", "wait": "5m", **request})
    path = f"reservations/{reservation['id']}"
    try:
        member = reservation["members"][0]
        print("granted on", member["nodeName"], "with", member["env"])
        # Start the work here, with member["env"], and renew well before each minute is up.
        call("POST", f"{path}/renew", {"ttl": "1m"})
    finally:
        call("DELETE", path)

    for event in events(start):
        if event["data"].get("id") == reservation["id"]:
            print(event["type"])
            if event["data"]["state"] == "ended":
                return


if __name__ == "__main__":
    try:
        main()
    except BerthError as error:
        sys.exit(str(error))
