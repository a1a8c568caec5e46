torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gpt2
    architectures: [GPT2LMHeadModel]
    n_embd: 24
    n_inner: 18
    n_layer: 4
    n_head: 4
    vocab_size: 13
    n_positions: 46
    pad_token_id: 0
  dtype: bf16
  init: meta
  trainable: [transformer.h.*.mlp.c_fc.bias, transformer.h.0.ln_2.*, transformer.wpe.*]
cluster: {nodes: 1, gpus_per_node: 1}
parallel: {api: ddp, bucket_cap_mb: 0.01}
train: {seq_len: 8}
program:
- step
- eval
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- save_model: {type: full}
- step
- step
