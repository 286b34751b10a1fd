#include "views/model/wakers/routines.h"

#include "decode/image/address.h"
#include "decode/stacks/function_name.h"
#include "decode/support/text.h"
#include "views/model/symbols.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* Linux keeps from its users where it lies, and so must whatever they may read. */
static bool hides_addresses(const struct model *model)
{
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    return capture && capture->event.capture.system == SYSTEM_LINUX;
}

struct routine_name routine_named(const struct model *model, uint32_t id)
{
    struct routine_name name = {.id = id, .kind = id & ID_KIND_MASK};
    struct event key = event_make(FACT_ROUTINE, 0, 0);
    key.routine.id = id;
    const struct fact *fact = fact_find(&model->facts, &key);
    if (!fact)
        return name;
    name.is_profiler = fact->event.routine.is_profiler;
    const struct fact *image =
        fact_find_image_at(&model->facts, 0, fact->event.routine.address, fact->event.time_ns);
    if (image && image->event.ended && image->event.time_ns <= fact->event.time_ns)
        image = NULL;
    key = event_make(FACT_ROUTINE_NAME, 0, 0);
    key.routine.kind = id & ID_KIND_MASK;
    key.routine.address = fact->event.routine.address;
    if ((fact = fact_find(&model->facts, &key))) {
        text_copy(name.module, sizeof name.module, fact->text);
        return name;
    }
    struct code_name code;
    symbol_name_of(&model->facts, 0, key.routine.address, false, &code);
    if (!code.has_function && hides_addresses(model)) {
        text_copy(name.module, sizeof name.module, "(unnamed routine)");
        return name;
    }
    if (image && !text_equal_ignoring_case(
                     image->text, code.module)) { /* an old recording's names know no time */
        text_copy(code.module, sizeof code.module, image->text);
        code.has_function = false;
        address_format(code.text, sizeof code.text, code.module,
                       key.routine.address - image->event.image.base);
    }
    name.has_function = code.has_function;
    name.has_driver = code.module[0] && strcmp(code.module, "kernel") != 0;
    text_copy(name.module, sizeof name.module, name.has_driver ? code.module : code.text);
    if (code.has_function && code.file[0] && code.line > 0)
        text_append(name.line, sizeof name.line, "%.100s:%" PRIu32, code.file, code.line);
    /* Not by its address: a driver that is loaded again lies elsewhere. */
    name.key = hash_text(hash_text(0, code.text), name.line);
    if (strlen(code.text) >= sizeof name.function)
        function_name_shorten(code.text);
    text_copy(name.function, sizeof name.function, code.text);
    return name;
}

void routine_with_module(const struct routine_name *name, char *text, size_t size)
{
    struct code_name code = {.has_function = name->has_function};
    text_copy(code.text, sizeof code.text, name->function);
    text_copy(code.module, sizeof code.module, name->has_driver ? name->module : "");
    symbol_with_module(&code, text, size);
}

const char *routine_kind_name(enum routine_kind kind)
{
    static const char *const names[ROUTINE_KIND_COUNT] = {
        [ROUTINE_CALLBACK] = "callback",
        [ROUTINE_DPC] = "dpc",
        [ROUTINE_ISR] = "isr",
        [ROUTINE_IPI] = "ipi",
        [ROUTINE_IRQ] = "irq",
        [ROUTINE_SOFTIRQ] = "softirq",
        [ROUTINE_PASSIVE_ISR] = "passive-isr",
        [ROUTINE_THREADED_DPC] = "threaded-dpc",
    };
    return kind < ROUTINE_KIND_COUNT ? names[kind] : "unknown";
}

uint32_t model_evidence(const struct model *model)
{
    const struct fact *fact = fact_single(&model->facts, FACT_EVIDENCE, 0);
    return fact ? fact->event.evidence.seen : 0;
}
