#include "views/model/call_stack.h"

#include "decode/support/text.h"
#include "views/model/heap/growth.h"

static bool is_among(const char *name, const char *const *list)
{
    while (*list && !text_equal_ignoring_case(name, *list))
        list++;
    return *list != NULL;
}

static bool begins_with_any(const char *name, const char *const *starts)
{
    while (*starts && strncmp(name, *starts, strlen(*starts)) != 0)
        starts++;
    return *starts != NULL;
}

/* Windows walks a stack from inside its heap code, which often has no symbols at hand. An allocator
 * that is linked into the program is known by the names of its entry points. */
static bool is_allocator(const struct code_name *name)
{
    static const char *const modules[] = {"ntdll.dll",     "kernelbase.dll", "ucrtbase.dll",
                                          "ucrtbased.dll", "msvcrt.dll",     "wow64.dll",
                                          "wow64cpu.dll",  "wow64win.dll",   NULL};
    static const char *const libraries[] = {"libjemalloc", "libtcmalloc", "libmimalloc", "mimalloc",
                                            NULL};
    static const char *const functions[] = {
        "malloc",   "calloc", "realloc",  "reallocarray", "mmap",         "mmap64",        "__mmap",
        "__mmap64", "mremap", "__mremap", "_malloc_base", "_calloc_base", "_realloc_base", NULL};
    static const char *const families[] = {
        "operator new", "je_",      "_rjem_",    "tcmalloc::", "tc_malloc",  "tc_calloc",
        "tc_realloc",   "tc_new",   "mi_malloc", "mi_calloc",  "mi_realloc", "mi_zalloc",
        "mi_new",       "mi_heap_", "_mi_",      NULL};
    return is_among(name->module, modules) || begins_with_any(name->module, libraries) ||
           is_among(name->text, functions) || begins_with_any(name->text, families);
}

static void drop_allocator(struct call_stack *stack)
{
    struct code_name name;
    for (size_t first = 0; first < stack->depth; first++) {
        call_stack_frame(stack, first, &name);
        if (!is_allocator(&name)) {
            array_close(stack->addresses, &stack->depth, 0, first, sizeof *stack->addresses);
            return;
        }
    }
}

void call_stack_of(const struct fact_table *facts, uint32_t target, uint32_t id,
                   struct call_stack *stack)
{
    struct event key = event_make(FACT_HEAP_STACK, 0, 0);
    key.heap_stack.target = target;
    key.heap_stack.id = id;
    const struct fact *fact = fact_find(facts, &key);
    stack->facts = facts;
    stack->symbol_pid = fact ? fact->event.heap_stack.symbol_pid : 0;
    stack->depth = 0;
    stack->stand_in = id == STACK_UNTRACED ? "(untraced)"
                      : id == STACK_OTHERS ? "(other stacks)"
                                           : "(no stack)";
    for (char *at = fact ? fact->text : NULL, *end; at && stack->depth < FRAME_LIMIT; at = end) {
        stack->addresses[stack->depth] = strtoull(at, &end, 16);
        if (end == at)
            break;
        stack->depth++;
    }
    drop_allocator(stack);
}

void call_stack_frame(const struct call_stack *stack, size_t index, struct code_name *name)
{
    code_name_of(stack->facts, stack->symbol_pid, stack->addresses[index], true, name);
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
        if (!is_among(name.module, modules) && strcmp(name.text, "_start") != 0)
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
