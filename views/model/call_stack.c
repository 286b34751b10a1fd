#include "views/model/call_stack.h"

#include "decode/support/text.h"

void call_stack_read(const struct fact_table *facts, const struct fact *fact, uint32_t symbol_pid,
                     struct call_stack *stack)
{
    stack->facts = facts;
    stack->symbol_pid = symbol_pid;
    stack->depth = fact ? stack_read(fact->text, stack->addresses) : 0;
    stack->stand_in = "(no stack)";
}

void call_stack_drop_inner(struct call_stack *stack, size_t count)
{
    array_close(stack->addresses, &stack->depth, 0, count, sizeof *stack->addresses);
}

void call_stack_frame(const struct call_stack *stack, size_t index, struct code_name *name)
{
    symbol_name_of(stack->facts, stack->symbol_pid, stack->addresses[index], true, name);
}

/* Of "operator<<" and its like, if one starts here. */
static size_t operator_length(const char *at)
{
    size_t length = strlen("operator");
    return strncmp(at, "operator", length) == 0 ? length + strspn(at + length, "<=>-") : 0;
}

void call_stack_shorten_function(char *name)
{
    size_t kept = 0, depth = 0;
    for (const char *at = name; *at; at++) {
        size_t length = operator_length(at);
        if (length > 0) { /* its brackets need not pair up */
            memmove(name + kept, at, depth == 0 ? length : 0);
            kept += depth == 0 ? length : 0;
            at += length - 1;
            continue;
        }
        bool opens_list =
            *at == '<' ||
            (*at == '(' && (depth > 0 || strncmp(at, "(anonymous ", strlen("(anonymous ")) != 0));
        depth -= depth > 0 && (*at == '>' || *at == ')');
        if (depth == 0)
            name[kept++] = *at;
        depth += opens_list;
    }
    name[kept - (depth > 0)] = '\0'; /* a name that was cut short loses its open bracket */
}

size_t call_stack_own_depth(const struct call_stack *stack)
{
    static const char *const modules[] = {"libc.so.6", "ntdll.dll", "kernel32.dll", NULL};
    struct code_name name;
    size_t depth = stack->depth;
    for (; depth > 1; depth--) {
        call_stack_frame(stack, depth - 1, &name);
        if (!text_is_among(name.module, modules) && strcmp(name.text, "_start") != 0)
            break;
    }
    return depth;
}

void call_stack_describe(const struct call_stack *stack, char *text, size_t size)
{
    struct code_name name;
    text_copy(text, size, stack->depth == 0 ? stack->stand_in : "");
    for (size_t i = 0, depth = call_stack_own_depth(stack); i < depth; i++) {
        call_stack_frame(stack, i, &name);
        call_stack_shorten_function(name.text);
        bool fits = i == 0 || strlen(text) + strlen(name.text) + sizeof " <  < ..." <= size;
        text_append(text, size, "%s%s", i ? " < " : "", fits ? name.text : "...");
        if (!fits)
            break;
    }
}
