#include "views/model/wakers/routines.h"

#include "decode/image/address.h"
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
    struct routine_name name = {.kind = id & ID_KIND_MASK};
    struct event key = event_make(FACT_ROUTINE, 0, 0);
    key.routine.id = id;
    const struct fact *fact = fact_find(&model->facts, &key);
    if (!fact)
        return name;
    name.is_profiler = fact->event.routine.is_profiler;
    const struct fact *image =
        fact_find_image_at(&model->facts, 0, fact->event.routine.address, fact->event.time_ns);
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
    if (image &&
        !text_equal_ignoring_case(image->text, code.module)) { /* another driver took its place */
        text_copy(code.module, sizeof code.module, image->text);
        code.has_function = false;
        address_format(code.text, sizeof code.text, code.module,
                       key.routine.address - image->event.image.base);
    }
    bool has_module = code.module[0] && strcmp(code.module, "kernel") != 0;
    text_copy(name.module, sizeof name.module, has_module ? code.module : code.text);
    text_copy(name.function, sizeof name.function, code.text);
    name.has_function = code.has_function;
    return name;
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
