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
    targets: [q_proj, down_proj]
    dtype: fp32
  trainable: ['*.lora_*', '*norm*', lm_head.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.0005}
train: {seq_len: 8}
program: [step, step, step]
