#include "common/fixes/script.h"

#include "common/base/json_writer.h"
#include "common/fixes/wrapping.h"

static bool concerns_optimizer(const ss_action *action)
{
    return action->kind == SS_ACTION_MAKE_OPTIMIZER || action->kind == SS_ACTION_LOAD_OPTIMIZER ||
           action->kind == SS_ACTION_SAVE_OPTIMIZER;
}

/* The program, with all that the script does to the optimizer before `wrap` put right after it. */
static const char *reordered_program(ss_arena *arena, const ss_job *job, size_t wrap)
{
    ss_node *const *written = ss_node_get(job->source, "program")->items.at;
    ss_text text = {.arena = arena};
    ss_json json = {.text = &text};
    ss_json_begin_array(&json, NULL);
    for (size_t i = 0; i <= wrap; i++)
        if (!concerns_optimizer(&job->program.at[i]))
            ss_json_node(&json, NULL, written[i]);
    for (size_t i = 0; i < job->program.count; i++)
        if (i > wrap || concerns_optimizer(&job->program.at[i]))
            ss_json_node(&json, NULL, written[i]);
    ss_json_end_array(&json);
    return ss_text_string(&text);
}

void ss_offer_late_optimizer(ss_advice *advice)
{
    const ss_job *job = advice->job;
    bool loads = false;
    for (size_t i = 0; i < job->program.count; i++) {
        loads |= job->program.at[i].kind == SS_ACTION_LOAD_OPTIMIZER;
        if (job->program.at[i].kind != SS_ACTION_WRAP)
            continue;
        ss_offer(advice, "order",
                 "make the optimizer after the model is built, moved and wrapped%s",
                 loads ? ", and only then load its state" : "");
        ss_set(advice, "program", "%s", reordered_program(advice->arena, job, i));
    }
}

/* A forward changes no state of the optimizer, so its save or load may as well come first. */
void ss_offer_state_before_forwards(ss_advice *advice)
{
    const ss_job *job = advice->job;
    size_t moved = (size_t)advice->finding->action - 1;
    size_t place = moved;
    for (size_t i = moved; i-- > 0 && job->program.at[i].kind != SS_ACTION_STEP;)
        if (job->program.at[i].kind == SS_ACTION_EVAL || job->program.at[i].kind == SS_ACTION_CALL)
            place = i;
    if (place == moved)
        return;
    ss_node *const *written = ss_node_get(job->source, "program")->items.at;
    ss_text text = {.arena = advice->arena};
    ss_json json = {.text = &text};
    ss_json_begin_array(&json, NULL);
    for (size_t i = 0; i < job->program.count; i++) {
        if (i == place)
            ss_json_node(&json, NULL, written[moved]);
        if (i != moved)
            ss_json_node(&json, NULL, written[i]);
    }
    ss_json_end_array(&json);
    ss_offer(advice, ss_format(advice->arena, "order %zu", moved),
             "take the optimizer's state dict before the forwards without a backward");
    ss_set(advice, "program", "%s", ss_text_string(&text));
}

static void set_every_call(ss_advice *advice, const char *module, const char *via)
{
    const ss_job *job = advice->job;
    for (size_t number = 1; number <= job->program.count; number++) {
        const ss_action *action = &job->program.at[number - 1];
        if (action->kind == SS_ACTION_CALL && ss_equal(action->module, module))
            ss_set_in_action(advice, number, "via", via);
    }
}

void ss_advise_on_call(ss_advice *advice, size_t number)
{
    ss_arena *arena = advice->arena;
    const ss_action *call = &advice->job->program.at[number - 1];
    const char *idea = ss_format(arena, "call %s", call->module);
    ss_offer(advice, idea, "call %s from inside the root's forward", call->module);
    set_every_call(advice, call->module, "root");
    const char *summon = ss_engine_advice(advice)->summon;
    if (!call->grad && summon) {
        ss_offer(advice, ss_format(arena, "gather %s", call->module), "call %s %s", call->module,
                 summon);
        set_every_call(advice, call->module, "summon");
    }
    ss_strings names = {0};
    SS_PUSH(arena, names, call->module);
    ss_offer_own_units(advice, &names, call->module);
}
