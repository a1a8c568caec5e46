torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: bert
    architectures: [BertForMaskedLM]
    hidden_size: 24
    intermediate_size: 31
    num_hidden_layers: 1
    num_attention_heads: 4
    vocab_size: 102
    max_position_embeddings: 54
    pad_token_id: 0
    tie_word_embeddings: false
    type_vocab_size: 3
  dtype: fp16
  init: meta
cluster: {nodes: 2, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 25}
train: {seq_len: 8, clip_grad_norm: true}
program:
- save_optimizer: {type: full}
- save_optimizer: {type: full, offload_to_cpu: true}
- step
