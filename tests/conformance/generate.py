"""Write random small scenarios for the installed torch and transformers, one for each seed.

A scenario depends on its seed and the two releases alone. Most are healthy; on the others PyTorch
raises, and the planner must too.
"""

import argparse
import random
import re
from pathlib import Path

import yaml
from models import Adapted, build_model, matches
from record import RELEASE, VERSIONS
from torch import nn

LLAMA_LIKE = {
    "llama": "Llama",
    "mistral": "Mistral",
    "mixtral": "Mixtral",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "gemma": "Gemma",
    "gemma2": "Gemma2",
    "gemma3_text": "Gemma3",
    "phi3": "Phi3",
}
NEWER_FAMILIES = ("qwen3", "gemma3_text")
STRATEGIES = ["full_shard"] * 3 + ["shard_grad_op"] * 2
STRATEGIES += ["no_shard", "hybrid_shard", "hybrid_shard_zero2"]


class Dice(random.Random):
    def chance(self, probability=0.5):
        return self.random() < probability

    def some(self, items, most):
        items = sorted(set(items))
        return sorted(self.sample(items, self.randint(1, min(most, len(items)))))

    def options(self, probability=0.5, **choices):
        """Each key, with that probability, and one of its values."""
        return {key: self.choice(of) for key, of in choices.items() if self.chance(probability)}


def common_sizes(dice):
    heads = dice.choice([1, 2, 4])
    return {
        "hidden_size": heads * dice.choice([4, 6, 8, 10]),
        "intermediate_size": dice.randint(5, 60),
        "num_hidden_layers": dice.choice([1, 2, 2, 3, 3, 4] * 3 + [11]),
        "num_attention_heads": heads,
    }


def text_sizes(dice):
    return {
        **common_sizes(dice),
        "vocab_size": dice.randint(11, 130),
        "max_position_embeddings": dice.randint(33, 70),
        "pad_token_id": 0,
        **dice.options(0.8, tie_word_embeddings=[True, False]),
    }


def llama_like(dice, family):
    config = text_sizes(dice)
    config["num_key_value_heads"] = dice.choice([1, config["num_attention_heads"]])
    if family.startswith(("gemma", "qwen3")):
        config["head_dim"] = dice.choice([4, 6, 12])
    if family in ("llama", "qwen3", "gemma", "gemma2"):
        config |= dice.options(0.3, attention_bias=[True])
    if family == "llama":
        config |= dice.options(0.3, mlp_bias=[True])
    if family == "mixtral":
        config |= {"hidden_size": 16, "intermediate_size": dice.choice([8, 24])}  # for grouped_mm
        experts = dice.randint(2, 3)  # every token visits all, so no routing leaves one out
        config |= {"num_local_experts": experts, "num_experts_per_tok": experts}
    return f"{LLAMA_LIKE[family]}ForCausalLM", config


def gpt(dice, family):
    config = text_sizes(dice)
    names = {"hidden_size": "n_embd", "intermediate_size": "n_inner"}
    names |= {"num_hidden_layers": "n_layer", "num_attention_heads": "n_head"}
    names |= {"max_position_embeddings": "n_positions"}
    config = {names.get(key, key): value for key, value in config.items()}
    if family == "gptj":
        return "GPTJForCausalLM", {**config, "rotary_dim": 4}
    return "GPT2LMHeadModel", config


def neox(dice, _):
    config = text_sizes(dice)
    config["hidden_size"] = config["num_attention_heads"] * dice.choice([8, 16])
    config |= dice.options(use_parallel_residual=[False], attention_bias=[False], rotary_pct=[0.5])
    return "GPTNeoXForCausalLM", config


def opt(dice, _):
    config = text_sizes(dice)
    config["ffn_dim"] = config.pop("intermediate_size")
    config |= dice.options(
        0.35, do_layer_norm_before=[False], enable_bias=[False], word_embed_proj_dim=[7, 14]
    )
    return "OPTForCausalLM", config


def t5(dice, _):
    return "T5ForConditionalGeneration", {
        "vocab_size": dice.randint(11, 130),
        "d_model": dice.randint(6, 24),
        "d_ff": dice.randint(5, 50),
        "d_kv": dice.randint(2, 7),
        "num_heads": dice.randint(1, 3),
        "num_layers": dice.randint(1, 3),
        "num_decoder_layers": dice.randint(1, 2),
        "relative_attention_num_buckets": 8,
        "decoder_start_token_id": 0,
        **dice.options(feed_forward_proj=["gated-gelu"], tie_word_embeddings=[False]),
    }


def bert(dice, _):
    return "BertForMaskedLM", {**text_sizes(dice), "type_vocab_size": dice.randint(1, 3)}


def vit(dice, _):
    config = {**common_sizes(dice), "image_size": 8, "patch_size": dice.choice([2, 4])}
    config |= {"num_labels": dice.randint(2, 9), **dice.options(0.3, qkv_bias=[False])}
    return "ViTForImageClassification", config


FAMILIES = dict.fromkeys(LLAMA_LIKE, llama_like)
FAMILIES |= {"gpt2": gpt, "gptj": gpt, "gpt_neox": neox, "opt": opt}
FAMILIES |= {"t5": t5, "bert": bert, "vit": vit}


def random_config(dice):
    families = [name for name in FAMILIES if RELEASE > (2, 1) or name not in NEWER_FAMILIES]
    family = dice.choice([*families, "llama", "gpt2", "opt", "t5", "t5", "bert"])
    architecture, config = FAMILIES[family](dice, family)
    if family not in ("t5", "vit", "gemma3_text") and dice.chance(0.08):
        architecture = re.sub("(For.*|LMHeadModel)$", "ForSequenceClassification", architecture)
    return {"model_type": family, "architectures": [architecture], **config}


def any_layer(name):
    return re.sub(r"\.\d+(?=\.|$)", ".*", name, count=1)


def callable_modules(model):
    containers = (nn.ModuleList, nn.ModuleDict)
    return {
        name: module
        for name, module in model.named_modules()
        if name and not isinstance(module, containers) and any(True for _ in module.parameters())
    }


def block_names(model):
    return [name for name in callable_modules(model) if re.fullmatch(r"[^\d]*\.\d+", name)]


def random_trainable(dice, model, whole_blocks):
    if whole_blocks:
        return [f"{name}.*" for name in dice.some(block_names(model), 2)]
    names = [name for name, _ in model.named_parameters()]
    globs = [any_layer(name) for name in names] + [f"{name}.*" for name in callable_modules(model)]
    return dice.some(globs, 4)


def random_model(dice, api):
    spec = {"config": random_config(dice)}
    if RELEASE > (2, 1):
        spec |= dice.options(0.25, dtype=["bf16", "bf16", "fp16"])
    if spec["config"]["model_type"] != "gptj":  # its position table may be stranded on meta
        spec |= dice.options(0.3, init=["meta", "rank0"])
    model = build_model(spec, "meta")
    has_ties = len([*model.parameters()]) < len([*model.named_parameters(remove_duplicate=False)])
    if has_ties and api != "fsdp2" and "init" in spec:
        spec["init"] = "meta"  # with rank0 the ranks would disagree, and gloo would abort
    if dice.chance(0.12):
        inner = [m for m in model.named_modules() if type(m[1]) is nn.Linear and "." in m[0]]
        leaves = [name.rpartition(".")[2] for name, _ in inner if re.search(r"\.\d+\.", name)]
        if leaves and spec["config"]["model_type"] != "bert":
            spec["lora"] = {"r": dice.randint(1, 5), "targets": dice.some(leaves, 3)}
            spec["lora"]["dtype"] = dice.choice(["fp32", *[spec.get("dtype", "fp32")] * 3])
    elif dice.chance(0.35):
        spec["trainable"] = random_trainable(dice, model, api == "fsdp1" and dice.chance())
    return spec


def random_wrap(dice, model):
    modules = callable_modules(model)
    blocks = {type(modules[name]).__name__ for name in block_names(model)}
    wrap = {}
    if dice.chance(0.7):
        wrap["classes"] = sorted(blocks)
    if dice.chance(0.2):
        classes = [type(m).__name__ for m in modules.values() if not isinstance(m, Adapted)]
        others = dice.some(classes, 2)
        wrap["classes"] = sorted({*wrap.get("classes", []), *others})
    if dice.chance(0.35):
        names = dice.some(modules, 2) + dice.some([n for n in modules if n.count(".") < 2], 2)
        wrap["names"] = dice.some(names, 3)
    if dice.chance(0.2):
        largest = max(parameter.numel() for parameter in model.parameters())
        wrap["min_params"] = dice.randint(largest // 4, 2 * largest)
    return wrap


def random_precision(dice):
    if RELEASE == (2, 1):  # its CPU kernels lack fp16, and its gloo bf16
        precision = {
            "param": dice.choice(["bf16", "fp32"]),
            "reduce": dice.choice(["fp16", "fp32"]),
        }
        return precision if dice.chance(0.4) else {}
    dtypes = ["bf16", "bf16", "fp16", "fp32"]
    return dice.options(0.3, param=dtypes, reduce=[*dtypes, "fp32"])


def random_fsdp(dice, api, world, spec, model):
    parallel = {"strategy": dice.choice(STRATEGIES)}
    if parallel["strategy"].startswith("hybrid"):
        divisors = [size for size in range(1, world + 1) if world % size == 0]
        parallel["shard_size"] = dice.choice(divisors + divisors[1:-1] * 3)
    if wrap := random_wrap(dice, model):
        parallel["wrap"] = wrap
    if precision := random_precision(dice):
        parallel["mixed_precision"] = precision
    if api == "fsdp2":
        if parallel["strategy"] not in ("shard_grad_op", "hybrid_shard_zero2"):
            parallel |= dice.options(0.35, reshard_after_forward=[True, True, False])
        return parallel
    mixes_frozen = "trainable" in spec or "lora" in spec
    parallel |= dice.options(0.85 if mixes_frozen else 0.4, use_orig_params=[True])
    parallel |= dice.options(1 if spec.get("init") == "rank0" else 0.3, sync_module_states=[True])
    return parallel | dice.options(
        0.35, forward_prefetch=[True], backward_prefetch=["post", "none"]
    )


def random_train(dice):
    train = {"seq_len": 8, **dice.options(0.2, optimizer=["sgd"])}
    train |= dice.options(0.35, activation_checkpointing=[True], clip_grad_norm=[True])
    if dice.chance(0.4):
        train |= {"accumulate": dice.randint(2, 3), **dice.options(0.7, no_sync=[True])}
    return train


def random_transfer(dice, api, what):
    """A save, and at times the load of what it made."""
    options = {"type": dice.choice(["full", "sharded"])}
    if dice.chance(0.25) and (api != "fsdp2" or options["type"] == "sharded"):
        return ["step", {f"save_{what}": options}, {f"load_{what}": dict(options)}]
    if options["type"] == "full":
        options |= dice.options(0.3, offload_to_cpu=[True], rank0_only=[True])
    return [{f"save_{what}": options}]


def random_actions(dice, api, model):
    embeddings = [name for name, m in model.named_modules() if isinstance(m, nn.Embedding)]
    embeddings = [n for n in embeddings if matches(n, ["*tokens", "*wte", "*word_*", "*_in"])]
    mlps = [name for name in callable_modules(model) if name.endswith(".mlp")]
    kind = dice.choice(["step"] * 5 + ["eval", "model", "optimizer"] * 3 + ["call", "skip", "own"])
    if kind in ("model", "optimizer"):
        return random_transfer(dice, api, kind)
    if kind == "call" and embeddings:
        return [{"call": {"module": embeddings[0], **dice.options(0.2, grad=[True])}}]
    if kind == "skip" and mlps:
        return [{dice.choice(["step", "step", "eval"]): {"skip": {"modules": dice.some(mlps, 2)}}}]
    if kind == "own" and api == "ddp":
        return [{dice.choice(["save_model", "save_optimizer"]): {"ranks": [0]}}, "barrier"]
    if kind == "own":
        return [dice.choice(["barrier", {"all_reduce": {"numel": 3}}, {"step": {"repeat": 4}}])]
    return ["eval" if kind == "eval" else "step"]


def random_scenario(seed):
    dice = Dice(seed)
    api = dice.choice(["fsdp1"] * 4 + ["ddp"] + ["fsdp2"] * (3 if RELEASE > (2, 1) else 0))
    nodes, per_node = dice.choice([(1, 2)] * 5 + [(1, 3)] * 3 + [(2, 2)] * 3 + [(1, 1), (2, 3)])
    spec = random_model(dice, api)
    model = build_model(spec, "meta")
    if api == "ddp":
        parallel = dice.options(0.8, bucket_cap_mb=[0.0005, 0.002, 0.01, 25])
        parallel |= dice.options(0.2, find_unused_parameters=[True])
    else:
        parallel = random_fsdp(dice, api, nodes * per_node, spec, model)
    program = [dice.choice(["step"] * 4 + ["eval"])] if dice.chance(0.9) else []
    for _ in range(dice.randint(1, 4)):
        program += random_actions(dice, api, model)
    return {
        **VERSIONS,
        "model": spec,
        "cluster": {"nodes": nodes, "gpus_per_node": per_node},
        "parallel": {"api": api, **parallel},
        "train": random_train(dice),
        "program": [*program, "step"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for seed in range(args.first_seed, args.first_seed + args.count):
        scenario = random_scenario(seed)
        name = f"{scenario['parallel']['api']}-{scenario['model']['config']['model_type']}-{seed}"
        text = yaml.safe_dump(scenario, default_flow_style=None, sort_keys=False, width=100)
        (args.folder / f"{name}.yaml").write_text(text)


if __name__ == "__main__":
    main()
