torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 24
    num_hidden_layers: 4
    num_attention_heads: 4
    vocab_size: 115
    max_position_embeddings: 68
    pad_token_id: 0
    tie_word_embeddings: true
    ffn_dim: 29
    do_layer_norm_before: false
    enable_bias: false
    word_embed_proj_dim: 14
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [OPTDecoderLayer]
  mixed_precision: {param: fp32}
  forward_prefetch: true
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- call: {module: model.decoder.embed_tokens}
- all_reduce: {numel: 3}
- call: {module: model.decoder.embed_tokens}
- step: {repeat: 4}
- step
