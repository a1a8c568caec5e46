torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: mistral
    architectures: [MistralForCausalLM]
    hidden_size: 6
    intermediate_size: 44
    num_hidden_layers: 3
    num_attention_heads: 1
    vocab_size: 24
    max_position_embeddings: 57
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
  init: meta
  trainable: [model.layers.*.post_attention_layernorm.weight, model.layers.0.mlp.*, model.layers.0.self_attn.k_proj.*,
    model.layers.2.self_attn.o_proj.*]
cluster: {nodes: 1, gpus_per_node: 1}
parallel: {api: ddp, bucket_cap_mb: 0.002, find_unused_parameters: true}
train: {seq_len: 8, accumulate: 3}
program:
- step
- save_optimizer:
    ranks: [0]
- barrier
- step
- step
- step
- step
