/* What the parts of the importer share. Private to this folder. */
#ifndef SS_IMPORT_IMPORTER_H
#define SS_IMPORT_IMPORTER_H

#include "common/import/settings.h"
#include "common/model/model.h"

#define SS_LAUNCHER "accelerate launch"
#define SS_PLUGIN "accelerate"
#define SS_TRAINER "the Trainer"
#define SS_AXOLOTL "axolotl"
#define SS_SHARDSIM "shardsim"

typedef enum ss_file_kind {
    SS_FILE_ACCELERATE,
    SS_FILE_TRAINER,
    SS_FILE_FSDP_CONFIG, /* the Trainer's or axolotl's, inline or in a file of its own */
    SS_FILE_AXOLOTL,
    SS_FILE_KINDS
} ss_file_kind;

/* Who has the last word on FSDP's settings. */
typedef enum ss_fsdp_owner {
    SS_OWNER_NOBODY,
    SS_OWNER_ACCELERATE,
    SS_OWNER_OLD_TRAINER, /* sets accelerate's environment variables */
    SS_OWNER_NEW_TRAINER, /* makes accelerate's plugin itself */
} ss_fsdp_owner;

/* A comment on a scenario's key, or a default that a library took. */
typedef struct ss_note {
    const char *subject, *text;
} ss_note;
typedef SS_VEC(ss_note) ss_notes;

/* One note for each subject, with its distinct texts joined. */
ss_notes ss_join_by_subject(ss_arena *arena, const ss_notes *notes, const char *separator);

struct ss_import {
    ss_arena *arena;
    ss_error *err; /* only while the files are read */
    const ss_job_files *arguments;
    const ss_node *files[SS_FILE_KINDS]; /* their roots; NULL if not given */
    bool has_flags;                      /* the Trainer's arguments are a launch script's */
    const ss_node *model_file;           /* a config's root, or a printed tree's path */

    /* The releases, the cluster and the model, which the libraries' choices depend on. */
    const ss_job *probe;
    const ss_model *model;

    ss_setting settings[SS_SETTINGS];
    SS_VEC(const ss_node *) replaced; /* values that a later layer overruled */
    ss_fsdp_owner owner;

    ss_node *scenario;
    ss_notes comments, defaults;
    ss_strings assumptions, ignored, rejections, remedies;
    const char *missing_class;
    ss_job *job;
};

static inline uint64_t ss_value_of(const ss_import *import, ss_setting_id id)
{
    return import->settings[id].value;
}

static inline bool ss_import_holds(const ss_import *import, ss_rule rule)
{
    return ss_rule_holds(&import->probe->releases, rule);
}

static inline bool ss_uses_fsdp(const ss_import *import, uint64_t version)
{
    return ss_value_of(import, SS_SET_FSDP) && ss_value_of(import, SS_SET_VERSION) == version;
}

/* Whether LoRA adapters train, by the files or by `--set`. */
bool ss_has_adapters(const ss_import *import);
/* The Trainer gives a model with adapters peft's wrap policy, under FSDP1. */
bool ss_wraps_like_peft(const ss_import *import);

/* The file of the Trainer's arguments or axolotl's, or else the fsdp_config; NULL if none. */
const ss_node *ss_training_file(const ss_import *import);
const char *ss_imported_file_name(const ss_node *node);            /* without its folder */
const char *ss_cite(const ss_import *import, const ss_node *node); /* "KEY in FILE" */

/* Whether `--set` gives the scenario's `key`, a key above it or one below it. */
bool ss_is_overridden(const ss_import *import, const char *key);
bool ss_key_is_within(const char *key, const char *outer);

/* The job that `import->files` and `import->model_file` describe. */
ss_status ss_derive_job(ss_import *import);

/* Give a dotted key under `map` a node. */
void ss_put_under(ss_arena *arena, ss_node *map, const char *key, ss_node *value);
/* The same in the scenario. */
void ss_put_node(ss_import *import, const char *key, ss_node *value);
/* Give it a value, written as YAML. Errors will point at `origin`, which may be NULL. */
void ss_put(ss_import *import, const char *key, const char *yaml, const ss_node *origin);
/* The same, with a setting for its origin. Does nothing if no library has spoken of that. */
void ss_put_setting(ss_import *import, const char *key, const char *yaml, ss_setting_id id);
/* The same, for a value that no file gives: the reason becomes an assumption. */
void ss_put_assumed(ss_import *import, const char *key, const char *yaml, const char *reason);
const char *ss_yaml_list(ss_arena *arena, const ss_strings *names);

/* Say that a setting decided the scenario's `key`; a default becomes an assumption. */
void ss_credit(ss_import *import, const char *key, ss_setting_id id);

void ss_import_assume(ss_import *import, const char *format, ...) SS_PRINTF(2, 3);
/* Warn "KEY in FILE has no effect: WHY.", unless `why` is NULL. */
void ss_import_ignore(ss_import *import, const ss_node *node, const char *why);
/* A library raises on the files. The caller goes on as if `remedy` had been followed. */
void ss_import_reject(ss_import *import, const char *cause, const char *remedy);

#endif
