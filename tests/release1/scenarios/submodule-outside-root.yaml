# Source: the forum thread below: DeepViT under FSDP, with an error about a view that was modified
# in place, raised in the patch embedding.
# Assumed: that the script calls that submodule directly (the thread omits the call); the release,
# two ranks, and the sizes of the library's own example.
title: A submodule is called outside the root's forward
source: https://discuss.pytorch.org/t/211090
torch: 2.7.1
model:
  tree: models/deepvit.txt
  extra_parameters:
    pos_embedding: [1, 65, 1024]
    cls_token: [1, 1, 1024]
    "transformer.layers.?.0.fn.fn.reattn_weights": [16, 16]
cluster: {gpu: A100-40GB, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [Residual]}
train: {batch: 8, seq_len: 65}
program:
  - step
  - call: {module: to_patch_embedding, grad: true}
expect:
  parameters: 54623912
  kind: sharded_access
  action: 2
