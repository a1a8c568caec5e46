"""Makes launch's Python part importable. These tests need no PyTorch."""

import sys

from tests.cli.program import SOURCE_DIR

FOLDER = SOURCE_DIR / "launch/python"
sys.path.append(str(FOLDER))

from shardsim_launch import checks, regions, steering  # noqa: E402

__all__ = ["FOLDER", "checks", "regions", "steering"]
