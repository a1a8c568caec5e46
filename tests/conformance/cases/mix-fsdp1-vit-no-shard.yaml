torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: vit
    architectures: [ViTForImageClassification]
    hidden_size: 12
    intermediate_size: 53
    num_hidden_layers: 11
    num_attention_heads: 2
    image_size: 8
    patch_size: 2
    num_labels: 9
  dtype: bf16
  init: meta
  lora:
    r: 5
    targets: [fc2, k_proj, v_proj]
    dtype: bf16
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: no_shard
  mixed_precision: {reduce: fp32}
  use_orig_params: true
  forward_prefetch: true
  backward_prefetch: none
train: {seq_len: 8, clip_grad_norm: true, accumulate: 2, no_sync: true}
program:
- step
- save_model: {type: full, offload_to_cpu: true}
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- step
