title: A two-dimensional mesh, with clipping and a full save
torch: 2.13.0
transformers: 5.17.0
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
  api: fsdp2
  strategy: hybrid_shard
  wrap:
    classes: [Qwen3DecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program:
- step
- step
- save_model: {type: full}
