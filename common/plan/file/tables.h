/* Reading a plan's tables. */
#ifndef SS_PLAN_FILE_TABLES_H
#define SS_PLAN_FILE_TABLES_H

#include "common/plan/file/reader.h"

/* The communicators, streams and sections; and room for the origins and exceptions. */
ss_status ss_read_plan_tables(ss_plan_reader *r, const ss_node *root);

ss_status ss_read_origin(ss_plan_reader *r, const ss_node *map, ss_origin *origin_out);
ss_status ss_read_exception(ss_plan_reader *r, const ss_node *map, ss_exception *exception_out);

/* The communicator of a call at `at`. `node` names it; if NULL, it is the world. */
ss_status ss_find_comm(ss_plan_reader *r, const ss_node *node, ss_position at, uint16_t *comm_out);

#endif
