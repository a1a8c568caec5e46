title: Backward prefetch after each gradient
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    vocab_size: 101
    hidden_size: 20
    ffn_dim: 45
    num_hidden_layers: 3
    num_attention_heads: 2
    word_embed_proj_dim: 20
    max_position_embeddings: 35
    do_layer_norm_before: true
    enable_bias: true
    layerdrop: 0.0
    tie_word_embeddings: true
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [OPTDecoderLayer]
  backward_prefetch: post
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
