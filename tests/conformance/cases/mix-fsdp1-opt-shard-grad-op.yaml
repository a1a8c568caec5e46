torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 6
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 60
    max_position_embeddings: 65
    pad_token_id: 0
    tie_word_embeddings: true
    ffn_dim: 9
    enable_bias: false
    word_embed_proj_dim: 7
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [OPTDecoderLayer]
  forward_prefetch: true
  backward_prefetch: post
train: {seq_len: 8, accumulate: 3, no_sync: true}
program:
- step
- save_optimizer: {type: full, rank0_only: true}
- eval
- save_optimizer: {type: full}
- eval
- step
