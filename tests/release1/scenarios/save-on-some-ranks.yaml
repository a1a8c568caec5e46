# Source: the issue below: T5-3B saves when the validation loss improves, but only rank 0 holds the
# summed loss. At one sequence number rank 0 reduces while the others gather. The cause is confirmed.
# Assumed: the release, eight GPUs, batch and lengths. An all-reduce stands for the script's reduce.
title: Only some ranks enter a full state dict
source: https://github.com/pytorch/pytorch/issues/77562
torch: 2.1.2
model:
  config:
    model_type: t5
    d_model: 1024
    d_ff: 16384
    d_kv: 128
    num_heads: 32
    num_layers: 24
    vocab_size: 32128
cluster: {gpu: A100-40GB, gpus_per_node: 8, timeout: 1800}
parallel:
  api: fsdp1
  wrap: {classes: [T5Block]}
  mixed_precision: {param: bf16, reduce: bf16}
train: {batch: 1, seq_len: 512, target_len: 150}
program:
  - step
  - save_model: {type: full, offload_to_cpu: true, rank0_only: true, ranks: "1-7"}
  - all_reduce: {numel: 2}
expect:
  kind: collective_mismatch
  calls:
    - {ranks: [0], op: all_reduce}
    - {ranks: [1, 2, 3, 4, 5, 6, 7], op: all_gather}
