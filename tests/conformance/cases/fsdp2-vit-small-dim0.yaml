title: ViT; the class token has a dimension 0 of one
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: vit
    architectures: [ViTForImageClassification]
    hidden_size: 18
    intermediate_size: 41
    num_hidden_layers: 2
    num_attention_heads: 3
    image_size: 12
    patch_size: 4
    num_channels: 3
    qkv_bias: true
    num_labels: 7
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 4}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [ViTLayer]
train: {batch: 1, optimizer: adamw}
program:
- step
- step
- save_model: {type: full}
