torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 16
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 118
    max_position_embeddings: 60
    pad_token_id: 0
    tie_word_embeddings: false
    ffn_dim: 24
    word_embed_proj_dim: 7
  dtype: bf16
  trainable: [model.decoder.final_layer_norm.*, model.decoder.layers.*.self_attn_layer_norm.weight]
cluster: {nodes: 1, gpus_per_node: 1}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [OPTDecoderLayer]
    names: [lm_head, model.decoder, model.decoder.layers.0.self_attn]
  mixed_precision: {param: fp32, reduce: fp32}
train: {seq_len: 8, accumulate: 3, no_sync: true}
program:
- step
- save_optimizer: {type: full, offload_to_cpu: true}
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- save_model: {type: full}
- step
