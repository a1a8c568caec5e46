"""Starts shardsim's part in a Python process under `shardsim launch`, and then steps aside.

Python imports one module of this name at start-up. This folder leads PYTHONPATH, so it is this one,
which therefore runs the one that it hides.
"""

import os
import sys


def start() -> None:
    if "SHARDSIM_SOCKET" in os.environ:
        import shardsim_launch

        shardsim_launch.start()


def run_hidden_sitecustomize() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


start()
run_hidden_sitecustomize()
