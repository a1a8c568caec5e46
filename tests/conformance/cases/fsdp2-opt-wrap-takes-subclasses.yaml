torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 20
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 68
    max_position_embeddings: 59
    pad_token_id: 0
    tie_word_embeddings: false
    ffn_dim: 41
    enable_bias: false
    word_embed_proj_dim: 7
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: hybrid_shard_zero2
  shard_size: 2
  wrap:
    classes: [Embedding, OPTAttention, OPTDecoderLayer]
    names: [model.decoder, model.decoder.layers.1.self_attn.v_proj]
  mixed_precision: {reduce: bf16}
train: {seq_len: 8, activation_checkpointing: true}
program: [step, step, step, step]
