title: hybrid_shard_zero2 with shard groups of three, state sync and saves
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma2
    architectures: [Gemma2ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 10
    max_position_embeddings: 64
    tie_word_embeddings: true
    attention_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 6}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  wrap:
    classes: [Gemma2DecoderLayer]
  sync_module_states: true
  shard_size: 3
train: {batch: 1, seq_len: 8, optimizer: adamw}
program:
- step
- step
- save_model: {type: full}
- save_optimizer: {type: full}
