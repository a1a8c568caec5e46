/* From a number of GPUs to nodes. Private to this folder. */
#ifndef SS_IMPORT_CLUSTER_H
#define SS_IMPORT_CLUSTER_H

#include "common/import/importer.h"

/* `--gpu` and `--gpus` over what the files or the scenario say. Needs no probe. */
ss_status ss_describe_cluster(ss_import *import);

#endif
