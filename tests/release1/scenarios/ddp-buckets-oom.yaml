# Source: the issue below: the user meant to shard Llama-2-7B, but plain DDP ran, and asked for
# 25.10 GiB with 25.23 of 39.39 in use. That is 6,738,415,616 x 4 bytes. The cause is inferred.
# Assumed: the release, batch and length.
title: DDP's gradient buckets double a model that was meant to be sharded
source: https://github.com/deepspeedai/DeepSpeed/issues/4715
torch: 2.1.2
model:
  config: models/llama-2-7b.json
  dtype: fp32
cluster: {gpu: A100-40GB, nodes: 2, gpus_per_node: 4}
parallel: {api: ddp}
train: {batch: 1, seq_len: 512}
program: [step]
expect:
  parameters: 6738415616
  kind: out_of_memory
  action: 0
  bytes: 26954694656 # 25.10 GiB, rounded up to 2 MiB
