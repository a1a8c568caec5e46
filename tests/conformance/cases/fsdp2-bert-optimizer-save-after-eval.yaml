torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: bert
    architectures: [BertForMaskedLM]
    hidden_size: 12
    intermediate_size: 32
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 11
    max_position_embeddings: 59
    pad_token_id: 0
    tie_word_embeddings: false
    type_vocab_size: 2
cluster: {nodes: 1, gpus_per_node: 1}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [BertLayer]
    names: [bert.encoder, cls.predictions]
  reshard_after_forward: false
train: {seq_len: 8, accumulate: 3}
program:
- eval
- call: {module: bert.embeddings.word_embeddings}
- save_optimizer: {type: full}
- save_optimizer: {type: full, rank0_only: true}
- step
