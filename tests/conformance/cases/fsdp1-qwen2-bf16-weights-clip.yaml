title: Parameters created in bf16, reduced in fp32, then clipped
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
    tie_word_embeddings: true
  dtype: bf16
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 4}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [Qwen2DecoderLayer]
  mixed_precision: {reduce: fp32}
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program: [step, step]
