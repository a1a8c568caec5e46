"""Reduces a count that it never moved to the GPU, over NCCL."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
samples = torch.tensor(100)
dist.all_reduce(samples)  # fails here
dist.destroy_process_group()
