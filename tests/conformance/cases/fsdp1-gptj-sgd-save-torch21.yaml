torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gptj
    architectures: [GPTJForCausalLM]
    n_embd: 16
    n_inner: 13
    n_layer: 2
    n_head: 4
    vocab_size: 21
    n_positions: 35
    pad_token_id: 0
    tie_word_embeddings: true
    rotary_dim: 4
  trainable: [transformer.h.*.ln_1.weight]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [GPTJBlock]
    names: [transformer.h.0.mlp.fc_out, transformer.ln_f]
  use_orig_params: true
  sync_module_states: true
  forward_prefetch: true
  backward_prefetch: none
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true}
program:
- step
- eval
- step
- save_optimizer: {type: sharded}
- step
- step
