torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma3_text
    architectures: [Gemma3ForCausalLM]
    hidden_size: 6
    intermediate_size: 14
    num_hidden_layers: 3
    num_attention_heads: 1
    vocab_size: 117
    max_position_embeddings: 54
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 4
  dtype: fp16
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: hybrid_shard_zero2
  shard_size: 1
  wrap:
    classes: [Gemma3DecoderLayer]
    min_params: 1088
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- step
- save_model: {type: sharded}
- barrier
- save_model: {type: sharded}
- step
