title: shard_grad_op keeps parameters gathered under no_sync
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 2
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 6
    max_position_embeddings: 64
    tie_word_embeddings: false
    attention_bias: false
    mlp_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [LlamaDecoderLayer]
  mixed_precision: {param: fp16}
train: {batch: 1, seq_len: 8, optimizer: adamw, accumulate: 3, no_sync: true}
program: [step, step]
