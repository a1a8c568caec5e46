#include "common/report/stack.h"

#define LONGEST_TEXT 160

const char *ss_stack_location(ss_arena *arena, const ss_stack *stack)
{
    if (!stack->count)
        return NULL;
    const ss_frame *chosen = ss_user_frame(stack);
    return ss_format(arena, "%s:%u in %s%s%s", chosen->file, chosen->line, chosen->function,
                     chosen->text ? ": " : "",
                     chosen->text ? ss_shorten(arena, chosen->text, LONGEST_TEXT) : "");
}

const char *ss_stack_for_trace(ss_arena *arena, const ss_stack *stack, size_t most)
{
    ss_text text = {.arena = arena};
    for (size_t i = stack->count; i-- > 0 && text.length <= most;)
        ss_text_printf(&text, "%s(%u): %s;", stack->at[i].file, stack->at[i].line,
                       stack->at[i].function);
    return ss_shorten(arena, ss_text_string(&text), most);
}

void ss_stack_write_json(ss_json *json, const ss_stack *stack)
{
    if (!stack->count)
        return;
    ss_json_begin_array(json, "stack");
    SS_EACH (frame, *stack) {
        ss_json_begin_object(json, NULL);
        ss_json_string(json, "file", frame->file);
        ss_json_count(json, "line", frame->line);
        ss_json_string(json, "function", frame->function);
        ss_json_string(json, "text", frame->text);
        ss_json_end_object(json);
    }
    ss_json_end_array(json);
}
