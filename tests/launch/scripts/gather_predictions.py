"""Gathers results of different lengths: padded tensors, and objects, one of them large."""

import os

import torch
import torch.distributed as dist

use_cuda = torch.cuda.is_available()
if use_cuda:
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
device = "cuda" if use_cuda else "cpu"
dist.init_process_group("nccl" if use_cuda else "gloo")
rank, world_size = dist.get_rank(), dist.get_world_size()

scores = torch.arange(10 + 3 * rank, device=device)
mine = scores[scores % 2 == 0]
lengths = [torch.zeros(1, dtype=torch.long, device=device) for _ in range(world_size)]
dist.all_gather(lengths, torch.tensor([len(mine)], device=device))
padded = torch.nn.functional.pad(mine, (0, int(max(lengths)) - len(mine)))
parts = [torch.empty_like(padded) for _ in range(world_size)]
dist.all_gather(parts, padded)
kept = torch.cat([part[:length] for part, length in zip(parts, lengths, strict=True)])

texts = [None] * world_size
dist.all_gather_object(texts, {"rank": rank, "text": "ab" * (5_000_000 if rank else 3)})
name = ["run-7" if rank == 0 else None]
dist.broadcast_object_list(name)
if rank == world_size - 1:
    print("result:", name, kept.tolist(), [entry["text"].count("b") for entry in texts])
dist.destroy_process_group()
