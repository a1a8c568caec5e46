/* Catching the calls that we do not provide, listed or not.
 *
 * Being preloaded, our functions win over those of the environment's real libraries, but the rest
 * of theirs stay in reach, and would fail in ways that look like the script's fault. So each
 * function that a real library exports is pointed at ours, or else at a trap that ends the launch
 * by its name: in that library's symbol table, for dlsym() and later loads, and in the import
 * tables of what is loaded already. The driver and NVML have no real library here; see missing.def.
 */
#ifndef SS_VGPU_LOADER_GUARD_H
#define SS_VGPU_LOADER_GUARD_H

/* Cheap unless something was loaded since the last call. */
void ss_guard_libraries(void);

/* A function of any type that ends the launch with that name. */
void *ss_guard_trap(const char *name);

#endif
