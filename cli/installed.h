/* Finding what was installed with the program. */
#ifndef SS_CLI_INSTALLED_H
#define SS_CLI_INSTALLED_H

#include "common/base/arena.h"

typedef struct ss_places {
    const char *in_build_tree, *under_prefix; /* from the program's own folder */
    const char *as_configured;
} ss_places;

/* The first that exists, or NULL. The relative ones come first, so that a copied prefix works. */
const char *ss_find_installed(ss_arena *arena, ss_places places);

#endif
