# Source: the issue below: Qwen3-VL-4B on 8 H200s timed out in an all-gather when the samples of
# ranks 3, 5 and 6 had no image. The cause is confirmed.
# Assumed: a simplified tree of about that model's size, the release, batch and length.
title: Ranks without an image skip the vision tower
source: https://github.com/radixark/miles/issues/2406
torch: 2.7.1
model:
  tree: models/vision-language.txt
  ties: [[lm_head.weight, embed_tokens.weight]]
cluster: {gpu: H200, gpus_per_node: 8}
parallel:
  api: fsdp2
  wrap: {classes: [VisionBlock, DecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 4, seq_len: 1024}
program:
  - step: {skip: {modules: [visual], ranks: [3, 5, 6]}}
expect:
  kind: collective_mismatch
  calls:
    - {ranks: [0, 1, 2, 4, 7], op: all_gather}
    - {ranks: [3, 5, 6], op: all_gather}
