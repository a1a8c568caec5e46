torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: qwen3
    architectures: [Qwen3ForCausalLM]
    hidden_size: 16
    intermediate_size: 60
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 63
    max_position_embeddings: 33
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 4
    head_dim: 6
  dtype: bf16
  trainable: [model.layers.0.mlp.*, model.layers.0.self_attn.q_norm.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    names: [model, model.layers.0.input_layernorm]
  mixed_precision: {reduce: fp16}
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, accumulate: 3}
program:
- step
- all_reduce: {numel: 3}
- save_optimizer: {type: full}
- step: {repeat: 4}
- eval
- step
