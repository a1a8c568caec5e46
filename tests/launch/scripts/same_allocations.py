"""Without shardsim's kernels PyTorch allocates the same blocks, with as much in use at each."""

import gc

import torch
from shardsim_launch import operators
from torch import nn
from torch.utils.checkpoint import checkpoint


def train(width, **options):
    with torch.device("cuda"):
        embedding = nn.Embedding(1000, width)
        layer = nn.TransformerEncoderLayer(width, 4, 4 * width, batch_first=True)
        tokens = torch.zeros(4, width // 2, dtype=torch.long)
    parameters = [*embedding.parameters(), *layer.parameters()]
    optimizer = torch.optim.AdamW(parameters, **options)
    for micro_batch in range(4):
        with torch.autocast("cuda", torch.bfloat16, enabled=micro_batch < 2):
            x = checkpoint(layer, layer(embedding(tokens)), use_reentrant=micro_batch % 2 == 0)
            logits = (x * 2 + x.flip(1)) @ embedding.weight.t()
            nn.functional.cross_entropy(logits.flatten(0, 1), tokens.flatten()).backward()
        if micro_batch % 2:
            nn.utils.clip_grad_norm_(parameters, 1.0)
            optimizer.step()
            optimizer.zero_grad()


def allocations():
    gc.collect()
    torch.cuda.empty_cache()
    torch.cuda.memory._record_memory_history(context=None)
    for width, options in ((32, {}), (512, {}), (512, {"fused": True})):
        train(width, **options)
    trace = torch.cuda.memory._snapshot()["device_traces"][0]
    torch.cuda.memory._record_memory_history(enabled=None)
    allocated, seen = 0, []
    for entry in trace:
        allocated += {"alloc": 1, "free_requested": -1}.get(entry["action"], 0) * entry["size"]
        if entry["action"] in ("alloc", "segment_alloc"):
            seen.append((entry["action"], entry["size"], allocated))
    return seen


gc.disable()
allocations()  # cuBLAS keeps its workspaces
hooked = allocations()
operators.remove()
plain = allocations()
assert len(plain) > 1000
assert hooked == plain, next(i for i, entry in enumerate(hooked) if entry != plain[i])
