"""libfpe's tree-level matrix elements, on numpy arrays. docs/python.md is the manual."""

from ._events import Events
from ._library import BadArgumentError, Error, SystemFailureError, TooLargeError, UnsupportedError
from ._process import Process, Propagator, Results, Status, Subprocess, subprocesses

__all__ = ["BadArgumentError", "Error", "Events", "Process", "Propagator", "Results", "Status", "Subprocess",
           "SystemFailureError", "TooLargeError", "UnsupportedError", "subprocesses"]
