#include "tests/fuzz/fuzz.h"
#include "tests/printed/support.h"

/* Any text gives a sound model, or an error with a position. */
SS_FUZZ(tree)
{
    ss_model *model = NULL;
    ss_error err;
    ss_status status = build_printed(arena, bytes, "", &model, &err);
    if (status != SS_OK)
        SS_INVARIANT(status == SS_EINPUT && ss_glob_matches("*:[1-9]*:[1-9]*: *", err.message));
}
