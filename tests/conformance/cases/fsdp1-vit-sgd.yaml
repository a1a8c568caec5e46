title: ViT with stateless SGD
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: vit
    architectures: [ViTForImageClassification]
    hidden_size: 18
    intermediate_size: 41
    num_hidden_layers: 3
    num_attention_heads: 3
    image_size: 12
    patch_size: 4
    num_channels: 3
    qkv_bias: true
    num_labels: 7
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [ViTLayer]
train: {batch: 2, optimizer: sgd}
program:
- step
- step
- save_optimizer: {type: full}
