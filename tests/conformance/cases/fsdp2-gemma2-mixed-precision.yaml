title: bf16 compute, fp32 reduction, clipping and evaluation
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gemma2
    architectures: [Gemma2ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    head_dim: 10
    max_position_embeddings: 64
    tie_word_embeddings: true
    attention_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [Gemma2DecoderLayer]
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program: [step, eval, step]
