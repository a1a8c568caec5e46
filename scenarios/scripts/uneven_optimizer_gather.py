"""Only the head trains, so rank 0's shard has no optimizer state when all of it is gathered.

    shardsim launch --gpu A100-80GB --gpus 4 -- python uneven_optimizer_gather.py

Up to torch 2.1 the gather was uneven, which TORCH_DISTRIBUTED_DEBUG=DETAIL took for a mismatch. The
releases that `launch` runs gather equal shards, so this saves: upgrading is the fix.
"""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.set_debug_level(dist.DebugLevel.DETAIL)
dist.init_process_group("nccl")
with torch.device("cuda"):
    model = nn.Sequential(nn.Embedding(8000, 256), nn.Linear(256, 256), nn.Linear(256, 8000))
model[:2].requires_grad_(False)
model = FullyShardedDataParallel(model, use_orig_params=True)
optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad])
model(torch.randint(8000, (1, 128), device="cuda")).mean().backward()
optimizer.step()
state = FullyShardedDataParallel.optim_state_dict(model, optimizer)
if dist.get_rank() == 0:
    torch.save(state, "optimizer.pt")
dist.destroy_process_group()
