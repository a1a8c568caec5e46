torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    hidden_size: 20
    intermediate_size: 29
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 37
    max_position_embeddings: 44
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
  lora:
    r: 5
    targets: [down_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: shard_grad_op
  wrap:
    classes: [Qwen2DecoderLayer]
  mixed_precision: {param: fp32, reduce: fp16}
train: {seq_len: 8, optimizer: sgd, accumulate: 2, no_sync: true}
program:
- save_model: {type: sharded}
- step: {repeat: 4}
- step:
    skip:
      modules: [model.layers.2.mlp]
- step
- step
