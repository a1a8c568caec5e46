torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma2
    architectures: [Gemma2ForCausalLM]
    hidden_size: 16
    intermediate_size: 20
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 101
    max_position_embeddings: 41
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 12
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: no_shard
  wrap:
    classes: [Gemma2Attention, Gemma2RMSNorm]
    names: [model.layers.1.mlp.gate_proj]
    min_params: 1014
  reshard_after_forward: false
train: {seq_len: 8, clip_grad_norm: true, accumulate: 3, no_sync: true}
program:
- step
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
