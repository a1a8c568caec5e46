title: 'One rank: the strategy falls back to no_shard'
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 6
    max_position_embeddings: 64
    tie_word_embeddings: false
    attention_bias: false
    mlp_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 1}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [LlamaDecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program:
- step
- step
- save_model: {type: full}
- save_optimizer: {type: full}
