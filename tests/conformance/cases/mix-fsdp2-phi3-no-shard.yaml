torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    hidden_size: 16
    intermediate_size: 57
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 27
    max_position_embeddings: 37
    pad_token_id: 0
    num_key_value_heads: 4
  dtype: bf16
  init: meta
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: no_shard
  wrap:
    classes: [Phi3DecoderLayer]
    names: [model.layers.0.self_attn, model.norm]
    min_params: 3586
  mixed_precision: {reduce: fp32}
  reshard_after_forward: false
train: {seq_len: 8, clip_grad_norm: true}
program: [step, eval, step, step]
