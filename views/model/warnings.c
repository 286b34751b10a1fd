#include "views/model/warnings.h"

#include "decode/perf/tracepoints.h"
#include "decode/support/text.h"
#include "views/model/wakers/interrupts.h"

#include <inttypes.h>
#include <string.h>

char *warnings_next(struct warnings *warnings)
{
    warnings->texts[warnings->count][0] = '\0';
    return warnings->texts[warnings->count++];
}

/* Such a note says what a section lacks, which is no doubt about what it shows. */
static bool is_section_note(int topic)
{
    return topic == NOTE_NO_IDLE || topic == NOTE_NO_WAKERS || topic == NOTE_FEWER_CAUSES ||
           topic == NOTE_NO_HWP || topic == NOTE_NO_RUNNING || topic == NOTE_NO_POWER ||
           topic == NOTE_NO_ENERGY || topic == NOTE_NO_RESIDENCY || topic == NOTE_NO_DELIVERED ||
           topic == NOTE_NO_DISCHARGE;
}

void warnings_collect(const struct model *model, struct warnings *warnings)
{
    struct counts counts = model_counts(model);
    warnings->count = 0;
    if (model_is_filtered(model))
        text_copy(warnings_next(warnings), TEXT_LIMIT_BYTES,
                  fact_note(&model->facts, NOTE_FILTERED));
    for (int topic = 0; topic < NOTE_TOPIC_COUNT; topic++) {
        const char *note = fact_note(&model->facts, (enum note_topic)topic);
        if (note && !is_section_note(topic) && topic != NOTE_FILTERED)
            text_copy(warnings_next(warnings), TEXT_LIMIT_BYTES, note);
    }
    if (model->invalid_chunks > 0)
        text_append(warnings_next(warnings), TEXT_LIMIT_BYTES,
                    "%" PRIu64 " chunk%s of the recording made no sense and went unused.",
                    model->invalid_chunks, plural(model->invalid_chunks));
    if (model->pt.refused > 0)
        text_append(warnings_next(warnings), TEXT_LIMIT_BYTES,
                    "%" PRIu64 " PT snapshot%s found no room: those before hold %zu MiB.",
                    model->pt.refused, plural(model->pt.refused), model->pt.used_bytes / MIB);
    if (counts.lost > 0)
        text_append(warnings_next(warnings), TEXT_LIMIT_BYTES,
                    "%" PRIu64 " event%s or buffers were lost while tracing. Where the place is "
                    "known, time counts as unknown; elsewhere figures may be low.",
                    counts.lost, plural(counts.lost));
    if (counts.late > 0)
        text_append(warnings_next(warnings), TEXT_LIMIT_BYTES,
                    "%" PRIu64 " event%s came too late to be placed, so a few periods are missing.",
                    counts.late, plural(counts.late));
}

static bool has_received_ipis(const struct model *model)
{
    ARRAY_EACH (fact, &model->facts.all)
        if (fact->event.kind == FACT_ROUTINE &&
            (fact->event.routine.id & ID_KIND_MASK) == ROUTINE_IPI)
            return true;
    return false;
}

/* The sending of an IPI is not stored. On Windows one keyword brings it with the receiving, which
 * is; on Linux a note names the tracepoints, or their group, that the capture goes without. */
const char *warnings_silence_unavailable(const struct model *model)
{
    const struct fact *capture = fact_single(&model->facts, FACT_CAPTURE, 0);
    const char *lacks = fact_note(&model->facts, NOTE_FEWER_CAUSES);
    if (lacks && strstr(lacks, IPI_SEND_TRACEPOINT_NAME))
        return "The capture lacks ipi:ipi_send_cpu, the sending of IPIs, which came in Linux 6.4.";
    if (lacks && strstr(lacks, IPI_GROUP_NAME))
        return lacks;
    if (capture && capture->event.capture.system == SYSTEM_WINDOWS &&
        !fact_note(&model->facts, NOTE_NO_WAKERS) && !has_received_ipis(model))
        return "The capture holds no IPI events; WPR's keyword is InterProcessorInterrupt.";
    return interrupts_unavailable(model);
}

const char *warnings_unseen_silence(const struct model *model, char out[TEXT_LIMIT_BYTES])
{
    out[0] = '\0';
    text_append(out, TEXT_LIMIT_BYTES, "A CPU that hangs would go unseen. %s",
                warnings_silence_unavailable(model));
    return out;
}

bool warnings_is_truncated(const struct model *model)
{
    return fact_note(&model->facts, NOTE_CUT) || fact_note(&model->facts, NOTE_FILE_CUT);
}
