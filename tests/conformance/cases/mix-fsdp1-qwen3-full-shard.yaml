torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen3
    architectures: [Qwen3ForSequenceClassification]
    hidden_size: 12
    intermediate_size: 48
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 93
    max_position_embeddings: 38
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 4
    attention_bias: true
  init: meta
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [Qwen3DecoderLayer]
    names: [model.embed_tokens, model.layers.2.input_layernorm]
  mixed_precision: {param: fp32, reduce: fp32}
train: {seq_len: 8, accumulate: 2, no_sync: true}
program:
- step
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- step
