torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma2
    architectures: [Gemma2ForCausalLM]
    hidden_size: 6
    intermediate_size: 33
    num_hidden_layers: 3
    num_attention_heads: 1
    vocab_size: 80
    max_position_embeddings: 47
    pad_token_id: 0
    num_key_value_heads: 1
    head_dim: 6
  trainable: [model.layers.1.input_layernorm.*, model.layers.1.self_attn.q_proj.*, model.layers.2.pre_feedforward_layernorm.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  shard_size: 1
  wrap: {min_params: 660}
  use_orig_params: true
  sync_module_states: true
train: {seq_len: 8, accumulate: 3}
program:
- eval
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- step
