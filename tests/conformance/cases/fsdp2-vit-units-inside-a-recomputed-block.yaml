torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: vit
    architectures: [ViTForImageClassification]
    hidden_size: 8
    intermediate_size: 28
    num_hidden_layers: 2
    num_attention_heads: 1
    image_size: 8
    patch_size: 2
    num_labels: 2
  init: meta
  trainable: [vit.layernorm.weight, vit.layers.*.attention.v_proj.bias, vit.layers.0.attention.q_proj.*,
    vit.layers.0.layernorm_before.*]
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: hybrid_shard
  shard_size: 2
  wrap:
    classes: [ViTLayer, ViTMLP]
    names: [vit.embeddings, vit.embeddings.patch_embeddings.projection, vit.layers.0.attention.q_proj]
train: {seq_len: 8, activation_checkpointing: true, accumulate: 3, no_sync: true}
program: [step, eval, step]
