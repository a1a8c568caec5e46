# Source: the issue below: all ranks time out in their first collective, an all-gather of
# 262,669,312 to 1,050,677,248 elements. That is the root unit, in a group of four and not the eight
# of the quoted command. The cause is inferred: the interconnect. No change to the job fixes it.
# Assumed: the adapters' rank and targets, the GPU, batch and length.
title: Every rank waits in the same first collective
source: https://github.com/meta-llama/llama-cookbook/issues/543
torch: 2.2.2
model:
  config: models/llama-3-8b.json
  dtype: bf16
  lora: {r: 8, targets: [q_proj, v_proj], dtype: bf16}
cluster: {gpu: A100-80GB, gpus_per_node: 4, intra_node: 0}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer], names: ["*.lora_?.default"]}
train: {batch: 1, seq_len: 1024}
program: [step]
expect:
  kind: timeout
  seq: 1
  calls: [{op: all_gather, numel_in: 262669312, numel_out: 1050677248}]
