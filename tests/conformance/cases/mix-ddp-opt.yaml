torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: opt
    architectures: [OPTForCausalLM]
    hidden_size: 24
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 120
    max_position_embeddings: 50
    pad_token_id: 0
    tie_word_embeddings: false
    ffn_dim: 48
    enable_bias: false
  init: rank0
  lora:
    r: 5
    targets: [fc1, k_proj]
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp}
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- save_optimizer: {type: full}
- call: {module: model.decoder.embed_tokens}
- step
- step: {repeat: 4}
- step
