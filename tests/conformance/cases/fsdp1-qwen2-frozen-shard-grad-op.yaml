title: shard_grad_op never releases frozen layers that backward skips
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    max_position_embeddings: 64
    tie_word_embeddings: false
  dtype: fp32
  trainable: [model.layers.2.*]
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [Qwen2DecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
