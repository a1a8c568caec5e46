# Source: the issue below: each rank validates until its own data ends, and on 8 GPUs the job stops
# for ever near batch 1,270. The cause is confirmed.
# Assumed: that ranks 0 to 2 have one batch more, the release and the GPU. The validation is cut to
# its last batches; `--set` can restore the 1,270.
title: Some ranks have one validation batch more
source: https://github.com/pytorch/torchtitan/issues/1618
torch: 2.7.1
model:
  config: models/llama-3-8b.json
  init: meta
cluster: {gpu: H100, gpus_per_node: 8}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 2048}
program:
  - step
  - eval: {ranks: "0-2", repeat: 3}
  - eval: {ranks: "3-7", repeat: 2}
expect:
  kind: hang
  ranks: [0, 1, 2]
  missing: [3, 4, 5, 6, 7]
