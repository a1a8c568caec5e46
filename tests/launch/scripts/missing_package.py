"""Imports a package that the environment lacks, before PyTorch."""

import no_such_package  # fails here
import torch

print(no_such_package, torch.cuda.device_count())
