/* What users' files may ask for that shardsim does not model. */
#include "common/import/layers.h"

#define QUANTISED                                                                                  \
    "quantised weights are not modelled; turn it off to rehearse the unquantised model"
#define DEEPSPEED "DeepSpeed is not modelled; use FSDP, whose full_shard is the nearest to ZeRO-3"
#define TENSOR                                                                                     \
    "a library's own tensor parallelism is not modelled; set it to 1, and give parallel.tensor "   \
    "with --set"
#define CONTEXT "context and sequence parallelism are not modelled; set it to 1"
#define PIPELINE "pipeline parallelism is not modelled; set it to 1"
#define OFFLOADING "offloading activations or layers is not modelled; turn it off"
#define PART_TRAINS                                                                                \
    "this choice of what trains is not modelled; remove it, and give model.trainable with --set"
#define SECOND_MODEL "preference, reward and distillation training are not modelled; remove it"
#define ADAPTER "only plain LoRA adapters are modelled; remove it"
#define LAUNCH_FLAGS "accelerate's own flags are not read; give its config file with --config"

typedef struct refusal {
    const char *key, *why;
    const char *harmless; /* a value beside false, 0 and none */
} refusal;

static const refusal refusals[] = {
    {"deepspeed", .why = DEEPSPEED},
    {"use_deepspeed", .why = DEEPSPEED},
    {"use_fsdp", .why = LAUNCH_FLAGS},
    {"use_megatron_lm", .why = LAUNCH_FLAGS},
    {"use_cpu", .why = "training on CPUs is not modelled; set it to false"},
    {"xla", .why = "XLA is not modelled; set it to false"},
    {"load_in_4bit", .why = QUANTISED},
    {"load_in_8bit", .why = QUANTISED},
    {"use_4bit_quantization", .why = QUANTISED},
    {"use_8bit_quantization", .why = QUANTISED},
    {"quantization_bit", .why = QUANTISED},
    {"model_quantization_config", .why = QUANTISED},
    {"quantize_moe_experts", .why = QUANTISED},
    {"gptq", .why = QUANTISED},
    {"qat", .why = QUANTISED},
    {"adapter", "only lora is modelled, and not qlora's quantised weights; use lora", "lora"},
    {"tp_size", TENSOR, "1"},
    {"parallelism_config_tp_size", TENSOR, "1"},
    {"tensor_parallel_size", TENSOR, "1"},
    {"cp_size", CONTEXT, "1"},
    {"sp_size", CONTEXT, "1"},
    {"parallelism_config_cp_size", CONTEXT, "1"},
    {"parallelism_config_sp_size", CONTEXT, "1"},
    {"context_parallel_size", CONTEXT, "1"},
    {"sequence_parallel_degree", CONTEXT, "1"},
    {"pp_size", PIPELINE, "1"},
    {"parallelism_config_pp_size", PIPELINE, "1"},
    {"pipeline_parallel_size", PIPELINE, "1"},
    {"expert_parallel_size", "expert parallelism is not modelled; set it to 1", "1"},
    {"activation_offloading", .why = OFFLOADING},
    {"layer_offloading", .why = OFFLOADING},
    {"ignored_modules", .why = "modules that FSDP leaves alone are not modelled; remove it"},
    {"mixed_precision_policy",
     .why = "it is not read; remove it, and give parallel.mixed_precision with --set"},
    {"unfrozen_parameters", .why = PART_TRAINS},
    {"lisa_n_layers", .why = PART_TRAINS},
    {"lora_modules_to_save", .why = PART_TRAINS},
    {"finetuning_type", PART_TRAINS, "full"},
    {"peft_use_dora", .why = ADAPTER},
    {"use_dora", .why = ADAPTER},
    {"peft_layers_to_transform", .why = ADAPTER},
    {"lora_target_parameters", .why = ADAPTER},
    {"rl", .why = SECOND_MODEL},
    {"reward_model", .why = SECOND_MODEL},
    {"process_reward_model", .why = SECOND_MODEL},
    {"kd_trainer", .why = SECOND_MODEL},
    {"overrides_of_model_config",
     .why = "it is not read; remove it, and give model.config.KEY with --set"},
};

static bool is_harmless(const refusal *row, const ss_node *node)
{
    return !ss_is_on(node) || (row->harmless && ss_node_spells(node, row->harmless));
}

ss_status ss_refuse_unmodelled_keys(const ss_import *import, const ss_node *map)
{
    if (!map || map->kind != SS_NODE_MAP)
        return SS_OK;
    for (const refusal *row = refusals; row < refusals + SS_COUNT(refusals); row++) {
        const ss_node *node = ss_fsdp_entry(map, row->key);
        if (!is_harmless(row, node))
            return ss_node_refuse(node, import->err, "%s", row->why);
    }
    return SS_OK;
}

static ss_status refuse_launch(const ss_node *file, ss_error *err)
{
    static const char *const modelled[] = {"FSDP", "MULTI_GPU", "NO", "false"};
    const ss_node *type = ss_given_entry(file, "distributed_type");

    if (!type)
        return ss_fail_at(err, file->at,
                          "accelerate's config has no distributed_type; add one, such as FSDP");
    for (size_t i = 0; i < SS_COUNT(modelled); i++)
        if (ss_node_spells(type, modelled[i]))
            return SS_OK;
    if (ss_node_spells(type, "DEEPSPEED"))
        return ss_node_refuse(type, err, DEEPSPEED);
    if (ss_node_spells(type, "MEGATRON_LM"))
        return ss_node_refuse(
            type, err, "Megatron-LM and its pipeline parallelism are not modelled; use FSDP");
    return ss_node_refuse(type, err, "that is not modelled; use FSDP, MULTI_GPU or NO");
}

/* The Trainer itself takes only the two flags of the wrap policy. */
static ss_status refuse_fsdp_flags(const ss_import *import, const ss_node *flags)
{
    for (ss_setting_id id = 0; id < SS_FSDP_SETTINGS; id++) {
        const ss_node *flag =
            ss_given_entry(flags, ss_format(import->arena, "fsdp_%s", ss_setting_key(id)));
        if (flag && id != SS_SET_CLASSES && id != SS_SET_MIN_PARAMS)
            return ss_node_refuse(flag, import->err, LAUNCH_FLAGS);
    }
    return SS_OK;
}

ss_status ss_refuse_unmodelled(const ss_import *import)
{
    const ss_node *launch = import->files[SS_CONFIG_ACCELERATE];
    const ss_node *training = ss_training_file(import);
    const ss_node *checkpointing = ss_given_entry(training, "gradient_checkpointing");
    const ss_node *config_file = ss_given_entry(training, "config_file");
    const ss_node *maps[] = {training,
                             import->files[SS_CONFIG_FSDP],
                             launch,
                             ss_given_entry(launch, "fsdp_config"),
                             ss_given_entry(launch, "parallelism_config"),
                             ss_given_entry(launch, "tp_config")};
    ss_error *err = import->err;

    if (launch)
        SS_TRY(refuse_launch(launch, err));
    else if (config_file)
        return ss_node_refuse(config_file, err, "give that file too, with --config");
    for (size_t i = 0; i < SS_COUNT(maps); i++)
        SS_TRY(ss_refuse_unmodelled_keys(import, maps[i]));
    if (import->has_flags)
        SS_TRY(refuse_fsdp_flags(import, import->files[SS_CONFIG_TRAINER]));
    if (ss_node_spells(checkpointing, "offload") || ss_node_spells(checkpointing, "offload_disk"))
        return ss_node_refuse(checkpointing, err,
                              "offloading activations is not modelled; set it to true");
    return SS_OK;
}
