torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: vit
    architectures: [ViTForImageClassification]
    hidden_size: 10
    intermediate_size: 60
    num_hidden_layers: 2
    num_attention_heads: 1
    image_size: 8
    patch_size: 2
    num_labels: 5
    qkv_bias: false
  dtype: fp16
  init: rank0
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [ViTLayer]
    names: [vit.layernorm]
    min_params: 501
  mixed_precision: {reduce: fp16}
  use_orig_params: true
  sync_module_states: true
  forward_prefetch: true
  backward_prefetch: post
train: {seq_len: 8, clip_grad_norm: true, accumulate: 3}
program:
- eval
- save_optimizer: {type: full}
- load_optimizer: {type: full}
- save_optimizer: {type: sharded}
- save_model: {type: full}
- load_model: {type: full}
- step
