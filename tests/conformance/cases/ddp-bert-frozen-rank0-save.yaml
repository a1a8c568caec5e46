title: Frozen embeddings; rank 0 saves alone
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: bert
    architectures: [BertForMaskedLM]
    vocab_size: 101
    hidden_size: 18
    intermediate_size: 41
    num_hidden_layers: 3
    num_attention_heads: 3
    max_position_embeddings: 35
    type_vocab_size: 2
    tie_word_embeddings: true
  dtype: fp32
  trainable: [bert.encoder.*]
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 4}
parallel: {api: ddp, bucket_cap_mb: 0.008}
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program:
- step
- step
- save_model:
    type: full
    ranks: [0]
- barrier
