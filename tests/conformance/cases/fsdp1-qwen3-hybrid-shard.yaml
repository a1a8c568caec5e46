title: hybrid_shard over two nodes, with state sync and clipping
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen3
    architectures: [Qwen3ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 10
    max_position_embeddings: 64
    tie_word_embeddings: false
    attention_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard
  wrap:
    classes: [Qwen3DecoderLayer]
  sync_module_states: true
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program: [step, step]
