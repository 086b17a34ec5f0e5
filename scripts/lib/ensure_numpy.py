"""A script that imports this first can import numpy and the built libfpe.

If this Python has no numpy, the script starts again in the system's, or is skipped.
"""

import importlib.util
import os
import sys

from harness import BUILD, SKIP_STATUS

SYSTEM_PYTHON = "/usr/bin/python3"

if not importlib.util.find_spec("numpy"):
    if sys.executable != SYSTEM_PYTHON and os.path.exists(SYSTEM_PYTHON):
        os.execv(SYSTEM_PYTHON, [SYSTEM_PYTHON, *sys.argv])
    print("skipped: numpy is not installed")
    sys.exit(SKIP_STATUS)
sys.path.insert(0, str(BUILD / "lib/python"))
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [sys.path[0], os.environ.get("PYTHONPATH")]))
