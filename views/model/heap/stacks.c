#include "views/model/heap/stacks.h"

#include "decode/support/text.h"
#include "views/model/heap/growth.h"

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
    static const char *const prefixes[] = {
        "operator new", "je_",      "_rjem_",    "tcmalloc::", "tc_malloc",  "tc_calloc",
        "tc_realloc",   "tc_new",   "mi_malloc", "mi_calloc",  "mi_realloc", "mi_zalloc",
        "mi_new",       "mi_heap_", "_mi_",      NULL};
    return text_is_among(name->module, modules) || begins_with_any(name->module, libraries) ||
           text_is_among(name->text, functions) || begins_with_any(name->text, prefixes);
}

static void drop_allocator(struct call_stack *stack)
{
    struct code_name name;
    for (size_t first = 0; first < stack->depth; first++) {
        call_stack_frame(stack, first, &name);
        if (!is_allocator(&name)) {
            call_stack_drop_inner(stack, first);
            return;
        }
    }
}

void heap_stack_of(const struct fact_table *facts, uint32_t target, uint32_t id,
                   struct call_stack *stack)
{
    struct event key = event_make(FACT_HEAP_STACK, 0, 0);
    key.heap_stack.target = target;
    key.heap_stack.id = id;
    const struct fact *fact = fact_find(facts, &key);
    call_stack_read(facts, fact, fact ? fact->event.heap_stack.symbol_pid : 0, stack);
    if (id == STACK_UNTRACED)
        stack->stand_in = "(untraced)";
    else if (id == STACK_OTHERS)
        stack->stand_in = "(other stacks)";
    drop_allocator(stack);
}
