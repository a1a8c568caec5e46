torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gpt2
    architectures: [GPT2ForSequenceClassification]
    n_embd: 32
    n_inner: 41
    n_layer: 1
    n_head: 4
    vocab_size: 124
    n_positions: 36
    pad_token_id: 0
    tie_word_embeddings: false
  init: meta
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, bucket_cap_mb: 0.002, find_unused_parameters: true}
train: {seq_len: 8, accumulate: 2, no_sync: true}
program:
- step
- save_model: {type: full}
- load_model: {type: full}
- step
