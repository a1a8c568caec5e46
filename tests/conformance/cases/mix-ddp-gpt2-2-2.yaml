torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gpt2
    architectures: [GPT2LMHeadModel]
    n_embd: 4
    n_inner: 14
    n_layer: 3
    n_head: 1
    vocab_size: 129
    n_positions: 62
    pad_token_id: 0
    tie_word_embeddings: true
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, find_unused_parameters: true}
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_model: {type: sharded}
- step
- barrier
- step:
    skip:
      modules: [transformer.h.2.mlp]
- step
