torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 53
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 2
    num_key_value_heads: 1
    max_position_embeddings: 40
    pad_token_id: 0
  dtype: bf16
  lora:
    r: 3
    targets: [q_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  wrap:
    classes: [LlamaDecoderLayer]
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_model: {type: full}
- step
