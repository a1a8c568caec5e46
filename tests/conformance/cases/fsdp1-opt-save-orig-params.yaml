title: Full and sharded saves with use_orig_params
torch: 2.13.0
transformers: 5.17.0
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
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [OPTDecoderLayer]
    names: [model.decoder.embed_positions]
  use_orig_params: true
train: {batch: 1, seq_len: 8, optimizer: adamw}
program:
- step
- save_model: {type: full}
- save_optimizer: {type: full}
- save_model: {type: sharded}
- save_optimizer: {type: sharded}
