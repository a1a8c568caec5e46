torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gpt2
    architectures: [GPT2LMHeadModel]
    vocab_size: 53
    n_embd: 16
    n_head: 2
    n_layer: 2
    n_positions: 40
    tie_word_embeddings: false
  trainable: [transformer.h.1.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  wrap:
    classes: [GPT2Block, Embedding]
train: {seq_len: 8, activation_checkpointing: true}
program: [step, step]
