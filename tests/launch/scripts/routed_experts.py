"""Top-2 routing to experts on other ranks, with sizes that the router decides."""

import os

import torch
import torch.distributed as dist
from torch import nn

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
world_size, tokens, width = dist.get_world_size(), 20_000, 64
router, expert = nn.Linear(width, 4 * world_size).to(device), nn.Linear(width, width).to(device)
with torch.no_grad():
    x = torch.randn(tokens, width, device=device)
    weights, chosen = router(x).softmax(-1).topk(2)
    targets, order = (chosen.flatten() // 4).sort()
    sent = targets.bincount(minlength=world_size)
    received = torch.empty_like(sent)
    dist.all_to_all_single(received, sent)
    sent, received = sent.tolist(), received.tolist()
    arrived, back = x.new_empty(sum(received), width), x.new_empty(2 * tokens, width)
    dist.all_to_all_single(arrived, x[order // 2], received, sent)
    dist.all_to_all_single(back, expert(arrived), sent, received)
    x.index_add_(0, order // 2, back * weights.flatten()[order, None])
total = torch.tensor(len(arrived), device=device)
dist.all_reduce(total)
if dist.get_rank() == 0:
    print("result: tokens routed", total.item())
dist.destroy_process_group()
