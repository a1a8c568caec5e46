torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: mixtral
    architectures: [MixtralForCausalLM]
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 35
    max_position_embeddings: 47
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    num_local_experts: 2
    num_experts_per_tok: 2
  trainable: [model.layers.0.input_layernorm.*, model.layers.0.mlp.experts.*, model.layers.0.self_attn.q_proj.*,
    model.layers.1.self_attn.k_proj.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: hybrid_shard_zero2
  shard_size: 1
  wrap: {min_params: 1317}
train: {seq_len: 8, clip_grad_norm: true}
program: [step, step, step]
