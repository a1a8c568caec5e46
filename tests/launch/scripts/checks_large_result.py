"""Asserts on a number that only real arithmetic on large tensors could give."""

import torch

x = torch.randn(2048, 2048, device="cuda")
error = (x @ torch.eye(2048, device="cuda") - x).abs().max().item()
assert error < 1e-3
