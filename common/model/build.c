#include "common/model/build.h"

#include "common/model/families/family.h"
#include "common/model/tree.h"

ss_status ss_model_build_from(ss_arena *arena, const ss_job *job, const ss_model_spec *spec,
                              ss_model **model_out, ss_error *err)
{
    ss_builder builder;
    ss_builder_start(&builder, arena, job, spec);
    SS_TRY(spec->config ? ss_family_build(&builder, err) : ss_tree_build(&builder, err));
    SS_TRY(ss_builder_status(&builder, err));
    SS_INVARIANT(builder.current == SS_NONE);
    *model_out = builder.model;
    return SS_OK;
}

ss_status ss_model_build(ss_arena *arena, const ss_job *job, ss_model **model_out, ss_error *err)
{
    return ss_model_build_from(arena, job, ss_trained_model(job), model_out, err);
}
