title: A job small enough to keep its checkpoints
model:
  config:
    model_type: llama
    vocab_size: 37
    hidden_size: 10
    intermediate_size: 13
    num_attention_heads: 1
    num_hidden_layers: 1
    tie_word_embeddings: true
cluster: {gpu: H100, gpus_per_node: 2}
parallel: {wrap: {classes: [LlamaDecoderLayer]}}
