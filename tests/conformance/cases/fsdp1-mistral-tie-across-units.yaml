torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: mistral
    architectures: [MistralForCausalLM]
    hidden_size: 12
    intermediate_size: 23
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 126
    max_position_embeddings: 52
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  shard_size: 4
  wrap:
    classes: [MistralAttention, MistralDecoderLayer]
    names: [lm_head, model.embed_tokens, model.layers.1.post_attention_layernorm]
  mixed_precision: {param: fp32}
  use_orig_params: true
  forward_prefetch: true
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true}
program: [step, step, step]
