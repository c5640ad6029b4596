"""Tells which nodes are this machine, by the label that their agents give them."""

import hashlib
import socket
from pathlib import Path

from .errors import BerthError

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


def label_of_this_machine() -> str:
    """This must agree with `machineId` in libs/process/machine.ts."""
    if not BOOT_ID.exists():
        raise BerthError("invalid", "here=True works only on Linux. Name this machine with nodes=[NAME].")
    identity = f"{socket.gethostname()}\n{BOOT_ID.read_text()}"
    return f"berth.machine={hashlib.sha256(identity.encode()).hexdigest()[:12]}"
