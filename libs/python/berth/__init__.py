"""The Python client of Berth. It needs only the standard library, and talks to Berth over HTTP."""

from .client import Client, connect
from .errors import BerthError
from .jobs import Jobs
from .lease import Lease

__all__ = ["BerthError", "Client", "Jobs", "Lease", "connect"]
