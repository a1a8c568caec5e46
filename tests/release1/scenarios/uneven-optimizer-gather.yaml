# Source: the forum thread below: a multimodal Llama under the Trainer, whose optimizer save raised
# a mismatch of shapes [0] and [183971584].
# Derived from the model's public code: what trains, use_orig_params, the debug level, and the
# parameters that print(model) hides.
# Assumed: the GPU, batch and length. The log's sequence number counts traffic that the thread does
# not show, so none is expected.
title: The debug checker rejects a legal all-gather in an optimizer save
source: https://discuss.pytorch.org/t/217074
torch: 2.1.2
transformers: 4.43.1
model:
  tree: models/multimodal-llama.txt
  extra_parameters:
    model.vision_query: [1, 1024]
    model.image_newline: [3072]
    "model.vision_sampler_0.layers.?.pos_embed_0": [4, 1024]
    "model.vision_sampler_0.layers.?.pos_embed_1": [4, 1024]
  dtype: fp32 # bf16 when the optimizer was made, but fp32 by the save
  trainable: [lm_head.*, model.mm_projector.*]
cluster: {gpu: A100-80GB, gpus_per_node: 4}
env: {debug: detail}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  use_orig_params: true
train: {batch: 1, seq_len: 512}
program:
  - step
  - save_model: {type: full, offload_to_cpu: true, rank0_only: true}
  - save_optimizer: {type: full, offload_to_cpu: true, rank0_only: true}
expect:
  parameters: 3658867712
  kind: collective_mismatch
  action: 3
  calls:
    - {ranks: [0, 1], op: all_gather, numel_in: 0}
    - {ranks: [2], op: all_gather, numel_in: 183971584}
    - {ranks: [3], op: all_gather, numel_in: 210030848}
