torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gemma
    architectures: [GemmaForCausalLM]
    hidden_size: 16
    intermediate_size: 15
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 66
    max_position_embeddings: 59
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 2
    head_dim: 6
    attention_bias: true
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  shard_size: 2
  wrap:
    classes: [GemmaDecoderLayer]
    names: [model, model.embed_tokens, model.layers.0.post_attention_layernorm]
    min_params: 1562
  backward_prefetch: none
train: {seq_len: 8}
program:
- step
- call: {module: model.embed_tokens}
- save_model: {type: sharded}
- barrier
- step
