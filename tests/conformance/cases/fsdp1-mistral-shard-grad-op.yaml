title: shard_grad_op with an evaluation between steps
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: mistral
    architectures: [MistralForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 49
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 6
    max_position_embeddings: 64
    tie_word_embeddings: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [MistralDecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, eval, eval, step]
