/* Flight Recorder dumps: one file a rank, with the last collectives that it issued. */
#ifndef SS_DIAGNOSE_DUMP_H
#define SS_DIAGNOSE_DUMP_H

#include "common/base/lookup.h"
#include "common/diagnose/stall.h"

typedef enum ss_record_state {
    SS_RECORD_SCHEDULED,
    SS_RECORD_STARTED,
    SS_RECORD_RETIRED, /* gloo's work, whether it ended or failed */
    SS_RECORD_COMPLETED
} ss_record_state;

typedef struct ss_dump_entry {
    uint64_t seq;
    ss_seen_call call;
    const char *where; /* the script's innermost line; or NULL */
    ss_record_state state;
} ss_dump_entry;

/* One rank's part in one group. */
typedef struct ss_track {
    uint32_t rank;
    SS_VEC(ss_dump_entry) records; /* by ascending seq */
    ss_dump_entry transfer;        /* its first send or receive that did not end; or no `call.op` */
    uint64_t peer;                 /* of that, within the group */
} ss_track;

typedef struct ss_dump_group {
    const char *name;
    bool is_world;
    ss_indices listed; /* its members in order, if a dump gives them */
    SS_VEC(ss_track) tracks;
} ss_dump_group;

/* Start with `ss_dumps dumps = {.arena = arena}`. */
typedef struct ss_dumps {
    ss_arena *arena;
    SS_VEC(ss_dump_group *) groups;
    ss_ranks ranks;      /* whose dumps were read */
    ss_ranks overflowed; /* whose rings have lost their start */
    uint32_t world_size; /* at least */
    bool on_gloo;
    ss_lookup group_of, strings;
} ss_dumps;

/* Add the pickle or JSON of a rank above all those added so far. `bytes` is terminated. On
 * SS_EINPUT nothing is added. */
ss_status ss_dumps_add(ss_dumps *dumps, uint32_t rank, const char *name, const char *bytes,
                       size_t length, ss_error *err);

/* One for each group in which a collective failed. */
ss_stalls ss_dump_stalls(const ss_dumps *dumps);

#endif
