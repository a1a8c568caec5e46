title: Frozen parameters are gathered but not reduced
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 4
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 6
    max_position_embeddings: 64
    tie_word_embeddings: false
    attention_bias: false
    mlp_bias: false
  dtype: fp32
  trainable: ['model.layers.[13].self_attn.*', lm_head.weight]
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [LlamaDecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program:
- step
- step
- save_optimizer: {type: full}
