/* What each library does with its file, in the order in which they act. Private to this folder. */
#ifndef SS_IMPORT_LAYERS_H
#define SS_IMPORT_LAYERS_H

#include "common/import/importer.h"

/* Refuse, by name, whatever the files ask for that is not modelled. */
ss_status ss_refuse_unmodelled(const ss_import *import);
ss_status ss_refuse_unmodelled_keys(const ss_import *import, const ss_node *map);

/* The number of processes and machines. Needs no probe. */
ss_status ss_read_launch_size(ss_import *import);

/* The plugin's defaults, then accelerate's file if there is one. */
ss_status ss_read_accelerate(ss_import *import);
ss_status ss_read_mesh(ss_import *import, const ss_node *parallelism_config);

ss_status ss_read_trainer(ss_import *import);
ss_status ss_read_axolotl(ss_import *import);

/* The arguments that axolotl hands to the Trainer under their own names, after its defaults. */
ss_status ss_read_shared_arguments(ss_import *import, const ss_node *arguments);
/* The Trainer's `fsdp`, which may be NULL, and `fsdp_config`, as `owner` takes them. */
ss_status ss_read_trainer_fsdp(ss_import *import, const ss_node *fsdp, ss_fsdp_owner owner);

/* Find what the libraries raise on, and what they pass over in silence. */
void ss_review_settings(ss_import *import);
void ss_warn_of_misspelt_keys(ss_import *import);

#endif
