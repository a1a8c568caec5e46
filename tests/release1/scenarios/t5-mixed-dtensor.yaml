# Source: a PyTorch forum thread that ran an edited copy of the T5 FSDP example, and got "mixed
# distributed and non-distributed tensors" where the position bias is added to the scores.
# Derived from the traceback and that example: t5-base, the settings, and column-wise q and k.
# Assumed: column-wise v, row-wise o, a 2 x 2 mesh, use_orig_params and the GPU.
title: Tensor parallelism meets T5's plain position bias
torch: 2.0.1
model:
  config:
    model_type: t5
    d_model: 768
    d_ff: 3072
    d_kv: 64
    num_heads: 12
    num_layers: 12
    vocab_size: 32128
    relative_attention_num_buckets: 32
cluster: {gpu: A100-40GB, gpus_per_node: 4}
parallel:
  api: fsdp1
  wrap: {classes: [T5Block]}
  mixed_precision: {param: bf16, reduce: bf16}
  use_orig_params: true
  tensor:
    size: 2
    plan:
      "*Attention.q": colwise
      "*Attention.k": colwise
      "*Attention.v": colwise
      "*Attention.o": rowwise
train: {batch: 4, seq_len: 512, target_len: 150}
program: [step]
expect:
  parameters: 222903552
  kind: mixed_tensor
  ranks: [0, 1, 2, 3]
  module: encoder.block.0.layer.0.SelfAttention
