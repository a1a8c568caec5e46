"""Tries a program that fails, does without it, and catches an exit of its own."""

import argparse
import subprocess
import sys

import torch

tool = subprocess.run([sys.executable, "-c", "import no_such_package"], check=False)
assert tool.returncode == 1
try:
    argparse.ArgumentParser().parse_args(["--unknown"])
except SystemExit:
    print("using the defaults")
torch.ones(3, device="cuda").sum().item()
sys.exit(0)
