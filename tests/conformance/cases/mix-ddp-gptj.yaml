torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gptj
    architectures: [GPTJForCausalLM]
    n_embd: 8
    n_inner: 57
    n_layer: 2
    n_head: 1
    vocab_size: 20
    n_positions: 57
    pad_token_id: 0
    tie_word_embeddings: false
    rotary_dim: 4
  lora:
    r: 3
    targets: [q_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, find_unused_parameters: true}
train: {seq_len: 8, optimizer: sgd, clip_grad_norm: true, accumulate: 3, no_sync: true}
program:
- step
- save_model: {type: sharded}
- step
