/* The settings that the libraries hand to one another. Each library is a layer that replaces some
 * of them, with a value from its file or with its own default:
 *
 *     accelerate's plugin -> accelerate launch -> axolotl -> the Trainer -> the scenario
 *
 * Private to this folder. */
#ifndef SS_IMPORT_SETTINGS_H
#define SS_IMPORT_SETTINGS_H

#include "common/base/text.h"
#include "common/import/import.h"

typedef enum ss_setting_id {
    /* The keys of an fsdp_config. */
    SS_SET_VERSION,
    SS_SET_STRATEGY, /* an ss_strategy */
    SS_SET_RESHARD,
    SS_SET_POLICY,  /* an ss_policy */
    SS_SET_CLASSES, /* the node alone */
    SS_SET_MIN_PARAMS,
    SS_SET_BACKWARD_PREFETCH, /* an ss_prefetch */
    SS_SET_FORWARD_PREFETCH,
    SS_SET_ORIG_PARAMS,
    SS_SET_SYNC_STATES,
    SS_SET_LIMIT_GATHERS,
    SS_SET_EFFICIENT_LOADING,
    SS_SET_OFFLOAD,
    SS_SET_FSDP_CHECKPOINTING,
    SS_SET_STATE_DICT, /* an ss_state_dict */
    SS_SET_FINAL_STATE_DICT,
    SS_FSDP_SETTINGS,

    SS_SET_FSDP = SS_FSDP_SETTINGS, /* otherwise DDP */
    SS_SET_PROCESSES,
    SS_SET_MACHINES,
    SS_SET_REPLICAS,
    SS_SET_SHARDS,
    SS_SET_PRECISION, /* an ss_dtype, as is the next */
    SS_SET_LOAD_DTYPE,
    SS_SET_BATCH,
    SS_SET_SEQ_LEN,
    SS_SET_ACCUMULATE,
    SS_SET_SYNC_EACH_BATCH,
    SS_SET_OPTIMIZER, /* an ss_optimizer */
    SS_SET_CLIP,
    SS_SET_GRADIENT_CHECKPOINTING,
    SS_SET_COMPILE,
    SS_SET_EAGER,
    SS_SET_TUNED_KERNELS,
    SS_SET_FUSED_LOSS,
    SS_SET_TIMEOUT,
    SS_SET_FIND_UNUSED,
    SS_SET_BUCKET_MB,
    SS_SET_LORA_RANK,
    SS_SET_LORA_TARGETS, /* the node alone; a value of 1 is all linear layers */
    SS_SET_CHECKPOINTS,
    SS_SET_SAVE_ONLY_MODEL,
    SS_SETTINGS
} ss_setting_id;

typedef enum ss_policy { SS_WRAP_CLASSES, SS_WRAP_SIZE, SS_WRAP_NOTHING } ss_policy;
typedef enum ss_state_dict { SS_STATE_FULL, SS_STATE_SHARDED } ss_state_dict;

typedef struct ss_setting {
    uint64_t value;
    const ss_node *node;    /* where the user wrote it */
    const char *default_of; /* or whose default it is; neither: no library has spoken */
} ss_setting;

/* Read a setting from `node`, unless that is NULL. */
ss_status ss_setting_take(ss_import *import, ss_setting_id id, const ss_node *node);
/* The same from an fsdp_config, where the key may have the prefix fsdp_. */
ss_status ss_setting_take_fsdp(ss_import *import, ss_setting_id id, const ss_node *fsdp_config);

/* Give a setting a value that follows from `node`. */
void ss_setting_derive(ss_import *import, ss_setting_id id, uint64_t value, const ss_node *node);
/* Give it a library's default, in place of whatever it had. */
void ss_setting_reset(ss_import *import, ss_setting_id id, uint64_t value, const char *library);

/* The value that `node` would give a setting; false if it would be refused. */
bool ss_setting_parse(ss_setting_id id, const ss_node *node, uint64_t *value_out);

const char *ss_setting_key(ss_setting_id id);
const char *ss_setting_spelling(ss_arena *arena, ss_setting_id id, uint64_t value);
/* 1 or 2 if only that version of FSDP has a use for it; otherwise 0. */
uint64_t ss_setting_fsdp_version(ss_setting_id id);

bool ss_is_empty(const ss_node *node); /* null, or a text, list or map with nothing in it */
/* A map's entry; NULL also if it is empty. */
const ss_node *ss_entry(const ss_node *map, const char *key);
const ss_node *ss_fsdp_entry(const ss_node *fsdp_config, const char *key);
const char *ss_without_fsdp_prefix(const char *key);
/* Whether a node is there, and is none of false, no, none and 0. */
bool ss_is_on(const ss_node *node);

#endif
