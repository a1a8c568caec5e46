torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 16
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 98
    max_position_embeddings: 33
    pad_token_id: 0
    ffn_dim: 60
    enable_bias: false
  dtype: bf16
  lora:
    r: 1
    targets: [fc2, k_proj, v_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [OPTDecoderLayer]
    names: [model.decoder, model.decoder.layers.0.fc2.base_layer]
  mixed_precision: {param: bf16}
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true}
program:
- step
- save_model: {type: full, offload_to_cpu: true}
- save_optimizer: {type: sharded}
- save_model: {type: full}
- step
