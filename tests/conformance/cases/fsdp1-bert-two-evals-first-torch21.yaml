torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: bert
    architectures: [BertForMaskedLM]
    hidden_size: 12
    intermediate_size: 22
    num_hidden_layers: 4
    num_attention_heads: 2
    vocab_size: 102
    max_position_embeddings: 39
    pad_token_id: 0
    tie_word_embeddings: false
    type_vocab_size: 1
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [BertLayer]
  mixed_precision: {param: fp32}
  use_orig_params: true
  forward_prefetch: true
  backward_prefetch: post
train: {seq_len: 8, activation_checkpointing: true}
program: [eval, eval, barrier, step]
