#include "backend/site.h"

static ss_site here;

const ss_site *ss_here(void)
{
    return &here;
}

ss_site *ss_site_reset(uint32_t rank)
{
    here = (ss_site){.rank = rank};
    return &here;
}
