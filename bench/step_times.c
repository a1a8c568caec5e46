/* step_times SCENARIO...: for each line of constants on standard input, in the order of
 * common/machine/constants.def, print a line of the scenarios' step times. bench/fit.py drives it.
 * The plans do not depend on the constants, so each is made once. */
#include <stdio.h>
#include <stdlib.h>

#include "common/exec/execute.h"
#include "common/import/import.h"
#include "common/planner/build.h"

static ss_arena *arena;

static ss_status plan_scenario(const char *path, ss_plan **plan_out, ss_error *err)
{
    ss_job *job = NULL;
    const ss_import *import = NULL;
    ss_model *model = NULL;
    SS_TRY(ss_import_job(arena, &(ss_job_files){.scenario = path}, &job, &import, err));
    SS_TRY(ss_model_build(arena, job, &model, err));
    return ss_plan_build(arena, job, model, plan_out, err);
}

static ss_status print_step_time(ss_arena *scratch, const ss_plan *plan,
                                 const ss_constants *constants, ss_error *err)
{
    ss_predict_options options = {.constants = constants, .unlimited_memory = true};
    ss_outcome *outcome = NULL;
    SS_TRY(ss_predict(scratch, plan, &options, &outcome, err));
    printf("%.12g ", outcome->step.seconds);
    return SS_OK;
}

static bool read_constants(ss_constants *constants)
{
    char line[1024];
    char *rest = fgets(line, sizeof line, stdin);
    if (!rest)
        return false;
#define CONSTANT(name, value) constants->name = strtod(rest, &rest);
#include "common/machine/constants.def"
#undef CONSTANT
    return true;
}

static ss_status serve(char **paths, ss_error *err)
{
    SS_VEC(const ss_plan *) jobs = {0};
    for (; *paths; paths++) {
        ss_plan *plan = NULL;
        SS_TRY(plan_scenario(*paths, &plan, err));
        SS_PUSH(arena, jobs, plan);
    }
    ss_status status = SS_OK;
    for (ss_constants constants; status == SS_OK && read_constants(&constants);) {
        ss_arena *scratch = ss_arena_create();
        for (size_t i = 0; i < jobs.count && status == SS_OK; i++)
            status = print_step_time(scratch, jobs.at[i], &constants, err);
        ss_arena_free(scratch);
        if (puts("") < 0 || fflush(stdout) != 0)
            return ss_fail(err, SS_ESYSTEM, "cannot write the step times");
    }
    return status;
}

int main(int count, char **arguments)
{
    ss_error err = {0};
    arena = ss_arena_create();
    ss_status status = count > 0 ? serve(arguments + 1, &err) : SS_OK;
    ss_arena_free(arena);
    if (status != SS_OK)
        (void)fprintf(stderr, "%s\n", err.message);
    return status != SS_OK;
}
