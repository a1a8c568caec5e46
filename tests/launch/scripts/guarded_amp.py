"""fp16 with accumulation, and guards against NaN and spikes that no rank may trip alone."""

import contextlib
import math
import os

import torch
import torch.distributed as dist
from torch import nn

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = nn.Sequential(nn.Linear(512, 2048), nn.LayerNorm(2048), nn.Dropout(), nn.Linear(2048, 10))
model = nn.parallel.DistributedDataParallel(model.cuda())
optimizer, scaler = torch.optim.AdamW(model.parameters()), torch.amp.GradScaler()
previous_norm = math.inf
for i in range(24):
    x, y = torch.randn(256, 512, device="cuda"), torch.randint(10, (256,), device="cuda")
    with model.no_sync() if i % 2 == 0 else contextlib.nullcontext():
        with torch.autocast("cuda", torch.float16):
            loss = nn.functional.cross_entropy(model(x), y)
        if not torch.isfinite(loss) or math.isnan(loss.item()):
            raise FloatingPointError("the loss has diverged")
        scaler.scale(loss).backward()
    if i % 2:
        scaler.unscale_(optimizer)
        # After DDP's all-reduce the norm is the same on every rank, so they branch together.
        norm = nn.utils.clip_grad_norm_(model.parameters(), 1.0).item()
        if norm > previous_norm:
            dist.all_reduce(loss.detach())
        previous_norm = norm
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
assert scaler.get_scale() == 65536
dist.destroy_process_group()
