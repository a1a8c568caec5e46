torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: bert
    architectures: [BertForMaskedLM]
    hidden_size: 12
    intermediate_size: 37
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 45
    max_position_embeddings: 36
    pad_token_id: 0
    tie_word_embeddings: false
    type_vocab_size: 1
  dtype: fp16
  init: meta
  trainable: [bert.encoder.layer.2.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [BertLayer]
    min_params: 285
  use_orig_params: true
  forward_prefetch: true
train: {seq_len: 8, optimizer: sgd, clip_grad_norm: true}
program: [step, eval, step]
