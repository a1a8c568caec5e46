/* Functions, named at run time, that end the launch by that name. One thread at a time. */
#ifndef SS_VGPU_LOADER_TRAPS_H
#define SS_VGPU_LOADER_TRAPS_H

void *ss_trap_make(const char *name);
void *ss_trap_find(const char *name); /* NULL if none was made */

#endif
