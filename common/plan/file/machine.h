/* The machine and the runtime in a plan's file. */
#ifndef SS_PLAN_FILE_MACHINE_H
#define SS_PLAN_FILE_MACHINE_H

#include "common/base/json_writer.h"
#include "common/plan/file/reader.h"

ss_status ss_read_plan_machine(ss_plan_reader *r, const ss_node *root);

void ss_write_cluster(ss_json *json, const ss_machine *machine);
void ss_write_alloc_conf(ss_json *json, ss_alloc_conf conf);
void ss_write_runtime(ss_json *json, const ss_runtime *runtime);

#endif
