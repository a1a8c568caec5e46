"""The jobs that record_memory.py records: small models, shaped so that each kind of peak occurs."""

from record_models import FAMILIES

SIZES = {"hidden_size": 256, "num_hidden_layers": 2, "num_attention_heads": 4, "vocab_size": 512}
TEXT = {**SIZES, "max_position_embeddings": 256, "pad_token_id": 0}
WIDE = {**TEXT, "intermediate_size": 704}
GROUPED = {**WIDE, "num_key_value_heads": 2}
GEMMA = {**GROUPED, "head_dim": 96}
T5 = {"d_model": 256, "d_ff": 704, "num_layers": 2, "num_heads": 4, "vocab_size": 512}
VIT = {**SIZES, "intermediate_size": 704, "image_size": 128, "patch_size": 8, "num_labels": 10}

# model_type: (the block's class, the config)
MODELS = {
    "llama": ("LlamaDecoderLayer", GROUPED),
    "mistral": ("MistralDecoderLayer", {**GROUPED, "sliding_window": 128}),
    "mixtral": ("MixtralDecoderLayer", {**GROUPED, "num_local_experts": 2}),
    "qwen2": ("Qwen2DecoderLayer", {**GROUPED, "tie_word_embeddings": True}),
    "qwen3": ("Qwen3DecoderLayer", GEMMA),
    "gemma": ("GemmaDecoderLayer", GEMMA),
    "gemma2": ("Gemma2DecoderLayer", GEMMA),
    "gemma3_text": ("Gemma3DecoderLayer", GEMMA),
    "phi3": ("Phi3DecoderLayer", GROUPED),
    "gpt2": ("GPT2Block", TEXT),
    "gptj": ("GPTJBlock", {**TEXT, "rotary_dim": 16}),
    "gpt_neox": ("GPTNeoXLayer", WIDE),
    "opt": ("OPTDecoderLayer", {**TEXT, "ffn_dim": 704}),
    "t5": ("T5Block", {**T5, "decoder_start_token_id": 0}),
    "bert": ("BertLayer", WIDE),
    "vit": ("ViTLayer", VIT),
}

MIXED = {"mixed_precision": {"param": "bf16", "reduce": "fp32"}}
NARROW = {"mixed_precision": {"param": "bf16", "reduce": "bf16"}}
RECOMPUTED = {"activation_checkpointing": True}
SHORT = {"batch": 1, "seq_len": 16}
NO_SYNC = {**SHORT, "accumulate": 3, "no_sync": True}
LARGE_VOCABULARY = {"vocab_size": 8000}
TIED = {**LARGE_VOCABULARY, "tie_word_embeddings": True}
LORA = {"lora": {"r": 16, "targets": ["q_proj", "v_proj", "down_proj"]}}

# Every family runs under each of these. The keys are the scenario's; `config` changes the model's.
FOR_EVERY_FAMILY = {
    "bf16": {"parallel": MIXED},
    "fp32-recomputed": {"train": RECOMPUTED},
    "bf16-recomputed": {"parallel": {"api": "fsdp1", **MIXED}, "train": RECOMPUTED},
    "eager": {"parallel": MIXED, "train": {"attention": "eager", **RECOMPUTED}},
    "autocast": {"train": {"autocast": "bf16"}},
}

# These run under each API, on Llama. With short batches, weights and their buffers make the peak.
FOR_EVERY_API = {
    "adamw": {"train": SHORT},
    "adam-bf16": {"model": {"dtype": "bf16"}, "train": {**SHORT, "optimizer": "adam"}},
    "fused-clipped": {"train": {**SHORT, "optimizer": "adamw_fused", "clip_grad_norm": True}},
    "sgd-tied": {"config": TIED, "train": {**SHORT, "optimizer": "sgd"}},
    "accumulated": {"train": {**SHORT, "accumulate": 2, "optimizer": "sgd"}},
    "no-sync": {"train": {**NO_SYNC, "optimizer": "sgd"}},
    "logits": {"config": LARGE_VOCABULARY, "train": {"batch": 1}},
    "frozen": {"model": {"trainable": ["*.layers.1.*"]}, "train": RECOMPUTED},
    "autocast-recomputed": {"train": {"autocast": "bf16", **RECOMPUTED}},
}

# And these under FSDP1 and FSDP2.
DEEP = {"config": {"num_hidden_layers": 4}, "train": SHORT}
ENDS = {"classes": ["LlamaDecoderLayer"], "names": ["model.embed_tokens", "lm_head"]}
FOR_FSDP = {
    "mixed": {**DEEP, "parallel": MIXED},
    "narrow": {**DEEP, "parallel": NARROW},
    "mixed-tied": {"config": TIED, "parallel": MIXED, "train": SHORT},
    "mixed-no-sync": {"parallel": MIXED, "train": NO_SYNC},
    "narrow-accumulated": {"parallel": NARROW, "train": {**SHORT, "accumulate": 2}},
    "zero2": {**DEEP, "parallel": {"strategy": "shard_grad_op", **MIXED}},
    "hybrid": {**DEEP, "parallel": {"strategy": "hybrid_shard", "shard_size": 4, **MIXED}},
    "hybrid-narrow": {**DEEP, "parallel": {"strategy": "hybrid_shard", "shard_size": 4, **NARROW}},
    "hybrid-zero2": {**DEEP, "parallel": {"strategy": "hybrid_shard_zero2", "shard_size": 4}},
    "root-only": {"parallel": {"wrap": {}, **MIXED}, "train": SHORT},
    "ends": {"config": LARGE_VOCABULARY, "parallel": {"wrap": ENDS, **MIXED}, "train": SHORT},
    "halves": {**DEEP, "parallel": {"wrap": {"classes": ["LlamaMLP", "LlamaAttention"]}, **MIXED}},
    "uneven": {**DEEP, "cluster": {"gpus_per_node": 7}, "parallel": MIXED},
    "one-gpu": {"cluster": {"gpus_per_node": 1}, "parallel": MIXED, "train": {"optimizer": "sgd"}},
}

FSDP1 = {"api": "fsdp1", **MIXED}
ORIGINAL = {**FSDP1, "use_orig_params": True}
OTHERS = {
    "fsdp1-no-shard": {
        "parallel": {**FSDP1, "strategy": "no_shard"},
        "train": {"optimizer": "sgd"},
    },
    "fsdp1-prefetch-post": {**DEEP, "parallel": {**FSDP1, "backward_prefetch": "post"}},
    "fsdp1-prefetch-none": {**DEEP, "parallel": {**FSDP1, "backward_prefetch": "none"}},
    "fsdp1-prefetch-forward": {**DEEP, "parallel": {**FSDP1, "forward_prefetch": True}},
    "fsdp1-original": {**DEEP, "parallel": ORIGINAL},
    "fsdp1-lora": {"model": LORA, "parallel": ORIGINAL},
    "fsdp2-lora": {"model": LORA, "parallel": MIXED},
    "fsdp2-lora-recomputed": {"model": LORA, "parallel": MIXED, "train": RECOMPUTED},
    "ddp-lora-fp32-adapters": {
        "model": {"dtype": "bf16", "lora": {**LORA["lora"], "dtype": "fp32"}},
        "parallel": {"api": "ddp"},
    },
    "ddp-lora-autocast": {"model": LORA, "parallel": {"api": "ddp"}, "train": {"autocast": "bf16"}},
}


def scenario_of(model_type, changes, api="fsdp2"):
    block, sizes = MODELS[model_type]
    config = {"model_type": model_type, "architectures": [FAMILIES[model_type][0]], **sizes}
    scenario = {
        "model": {"config": config | changes.get("config", {})},
        "cluster": {"gpu": "H100", "gpus_per_node": 8},
        "parallel": {"api": api, "wrap": {"classes": [block]}},
        "train": {"batch": 4, "seq_len": 256} | ({"target_len": 128} if model_type == "t5" else {}),
    }
    return {key: section | changes.get(key, {}) for key, section in scenario.items()}


def cases_for(torch_release, transformers_release):
    cases = {}
    for model_type in MODELS:
        # T5's checkpointing calls a block's forward directly, past FSDP2's hooks.
        api = "fsdp1" if model_type == "t5" else "fsdp2"
        for name, changes in FOR_EVERY_FAMILY.items():
            cases[f"{model_type}-{name}"] = scenario_of(model_type, changes, api)
    for api in ("fsdp1", "fsdp2", "ddp"):
        for name, changes in (FOR_EVERY_API | ({} if api == "ddp" else FOR_FSDP)).items():
            cases[f"{api}-{name}"] = scenario_of("llama", changes, api)
    for name, changes in OTHERS.items():
        cases[name] = scenario_of("llama", changes)
    releases = {"torch": torch_release, "transformers": transformers_release}
    return {name: releases | scenario for name, scenario in cases.items()}
