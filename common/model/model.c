#include "common/model/model.h"

#include "common/base/text.h"
#include "common/model/families/family.h"
#include "common/model/private.h"
#include "common/model/tree.h"

ss_status ss_model_build(ss_arena *arena, const ss_job *job, ss_model **model_out, ss_error *err)
{
    ss_builder builder;
    ss_builder_start(&builder, arena, job);
    SS_TRY(job->model.config ? ss_family_build(&builder, err) : ss_tree_build(&builder, err));
    SS_TRY(ss_builder_status(&builder, err));
    SS_INVARIANT(builder.current == SS_NONE);
    *model_out = builder.model;
    return SS_OK;
}

int32_t ss_model_find_module(const ss_model *model, const char *name)
{
    for (size_t i = 0; i < model->modules.count; i++)
        if (ss_equal(model->modules.at[i].name, name))
            return (int32_t)i;
    return SS_NONE;
}

int32_t ss_model_find_parameter(const ss_model *model, const char *name)
{
    for (size_t i = 0; i < model->parameters.count; i++)
        if (ss_equal(model->parameters.at[i].name, name))
            return (int32_t)i;
    return SS_NONE;
}
