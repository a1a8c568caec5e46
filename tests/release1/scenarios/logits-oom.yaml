# Source: the pull request below: a 3B model ran out of memory on 80 GB cards in its loss, whose
# logits take tokens x vocabulary x 4 bytes a copy. The cause is confirmed.
# Assumed: Llama-3.2-3B, the release, batch and length.
title: The logits of one micro-batch fill the GPU
source: https://github.com/NVIDIA-NeMo/Automodel/pull/2336
torch: 2.7.1
model:
  config: models/llama-3.2-3b.json
  dtype: bf16
cluster: {gpu: H100, gpus_per_node: 8}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 8, seq_len: 8192, activation_checkpointing: true}
program: [step]
expect:
  kind: out_of_memory
  bytes: 33621540864 # 65,536 x 128,256 x 4
