torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gptj
    architectures: [GPTJForCausalLM]
    n_embd: 32
    n_inner: 59
    n_layer: 3
    n_head: 4
    vocab_size: 41
    n_positions: 70
    pad_token_id: 0
    tie_word_embeddings: true
    rotary_dim: 4
  trainable: [transformer.h.2.mlp.fc_in.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: fsdp2, strategy: shard_grad_op}
train: {seq_len: 8, activation_checkpointing: true, accumulate: 3, no_sync: true}
program:
- eval
- eval
- step
- eval
- call: {module: transformer.wte}
- step
