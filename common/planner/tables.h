/* What a plan holds besides its programs. */
#ifndef SS_PLANNER_TABLES_H
#define SS_PLANNER_TABLES_H

#include "common/planner/annotation.h"
#include "common/planner/mesh.h"

/* Fill in the title, the runtime, the sections, the streams and the first communicators of a plan
 * that has its machine. */
void ss_fill_tables(ss_arena *arena, const ss_job *job, const ss_mesh *mesh, ss_plan *plan);

#endif
