"""Llama-3-8B under FSDP2, for bench_launch.py. Each rank prints what its last steps cost it."""

import os
import resource
import sys
import time

import torch
import torch.distributed as dist
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from transformers import AutoModelForCausalLM, LlamaConfig

WARM_UP_STEPS, STEPS = 2, 4

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
config = LlamaConfig(
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
    use_cache=False,
)
with torch.device("meta"):
    model = AutoModelForCausalLM.from_config(config)
for unit in [*model.model.layers, model]:
    fully_shard(unit, mp_policy=MixedPrecisionPolicy(torch.bfloat16, torch.float32))
model.to_empty(device="cuda")
model.gradient_checkpointing_enable({"use_reentrant": False})
optimizer = torch.optim.AdamW(model.parameters())
for step in range(WARM_UP_STEPS + STEPS):
    if step == WARM_UP_STEPS:
        start = time.process_time()
    tokens = torch.randint(0, 1000, (1, 4096)).cuda()
    model(input_ids=tokens, labels=tokens).loss.backward()
    optimizer.step()
    optimizer.zero_grad()
seconds = (time.process_time() - start) / STEPS
resident = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
sys.stdout.write(f"a step costs {seconds} s and {resident} bytes\n")
dist.destroy_process_group()
