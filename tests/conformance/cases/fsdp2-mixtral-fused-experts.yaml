title: Mixtral with all experts in three-dimensional parameters
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: mixtral
    architectures: [MixtralForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 56
    num_hidden_layers: 2
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 6
    max_position_embeddings: 64
    tie_word_embeddings: false
    num_local_experts: 4
    num_experts_per_tok: 2
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [MixtralDecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
