title: Tied Llama whose units do not divide by three
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 101
    hidden_size: 20
    intermediate_size: 47
    num_hidden_layers: 3
    num_attention_heads: 2
    num_key_value_heads: 1
    head_dim: 10
    max_position_embeddings: 64
    tie_word_embeddings: true
    attention_bias: false
    mlp_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [LlamaDecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
