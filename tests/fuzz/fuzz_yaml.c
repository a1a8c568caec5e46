#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/round_trip.h"

SS_FUZZ(yaml)
{
    ss_node *root = NULL;
    ss_error err;
    if (ss_parse_yaml(arena, "input", bytes, &root, &err) == SS_OK)
        check_tree(arena, root);
    else
        SS_INVARIANT(ss_starts_with(err.message, "input:"));
}
