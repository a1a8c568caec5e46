# Source: the forum thread below: a profiler around a Ray trainer's fit() shows only CPU events,
# although the GPUs are busy.
# Assumed: the model and all sizes; any healthy job shows it. `--trace DIR` writes both kinds of
# trace.
title: The profiler runs in the driver, which does no GPU work
source: https://discuss.pytorch.org/t/218916
torch: 2.7.1
model:
  config:
    model_type: qwen2
    hidden_size: 896
    intermediate_size: 4864
    num_hidden_layers: 24
    num_attention_heads: 14
    num_key_value_heads: 2
    vocab_size: 151936
    tie_word_embeddings: true
cluster: {gpu: A100-80GB, gpus_per_node: 4}
parallel:
  api: fsdp1
  wrap: {classes: [Qwen2DecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 4, seq_len: 1024}
profile: {process: driver}
program: [step, step]
expect:
  verdict: ok
  kind: empty_profile
