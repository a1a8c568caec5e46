"""Rank 0 prepares the data for longer than the others will wait."""

import os
import time
from datetime import timedelta

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl", timeout=timedelta(minutes=5))
dist.barrier()
if dist.get_rank() == 0:
    time.sleep(20 * 60)
dist.barrier()  # fails here
dist.destroy_process_group()
