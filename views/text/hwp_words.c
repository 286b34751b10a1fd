#include "views/text/hwp_words.h"

#include "decode/gauge.h"
#include "decode/support/text.h"

#include <inttypes.h>

const char *hwp_words_field_name(enum hwp_field field)
{
    static const enum gauge gauges[REQUEST_FIELD_COUNT] = {
        [FIELD_MIN] = GAUGE_MIN, [FIELD_MAX] = GAUGE_MAX,       [FIELD_DESIRED] = GAUGE_DESIRED,
        [FIELD_EPP] = GAUGE_EPP, [FIELD_WINDOW] = GAUGE_WINDOW,
    };
    return gauge_row(gauges[field])->label;
}

static struct word level_or_percent(int64_t level, int64_t percent)
{
    return level != NOT_KNOWN     ? format_word("%" PRId64, level)
           : percent != NOT_KNOWN ? format_word("%" PRId64 "%%", percent)
                                  : format_word("-");
}

struct word hwp_words_field(const struct hwp_request_view *request, enum hwp_field field)
{
    bool has_fields = request->max != NOT_KNOWN;
    switch (field) {
    case FIELD_MIN: return level_or_percent(request->min, request->min_percent);
    case FIELD_MAX: return level_or_percent(request->max, request->max_percent);
    case FIELD_EPP: return level_or_percent(request->epp, request->epp_percent);
    case FIELD_DESIRED:
        if (request->autonomous == NOT_KNOWN ? has_fields && request->desired == 0
                                             : request->autonomous == 1)
            return format_word("autonomous");
        return level_or_percent(has_fields && request->desired > 0 ? request->desired : NOT_KNOWN,
                                request->desired_percent);
    default:
        if (request->window_us == 0)
            return format_word("auto");
        return format_length(request->window_us > 0 ? request->window_us * NS_PER_US
                                                    : TIME_LIMIT_NS);
    }
}

struct word hwp_words_range(const struct hwp_request_view *request)
{
    if (request->max == NOT_KNOWN &&
        (request->min_percent == NOT_KNOWN || request->max_percent == NOT_KNOWN))
        return format_word("-");
    return format_word("%" PRId64 "-%s",
                       request->max != NOT_KNOWN ? request->min : request->min_percent,
                       hwp_words_field(request, FIELD_MAX).text);
}

struct word hwp_words_frequency_range(const struct hwp_figures *hwp)
{
    if (hwp->min_mhz == NOT_KNOWN)
        return format_word("up to %" PRId64 " MHz", hwp->max_mhz);
    return format_word("%" PRId64 "-%" PRId64 " MHz", hwp->min_mhz, hwp->max_mhz);
}

struct word hwp_words_raw(const struct hwp_request_view *request)
{
    if (!request->has_raw)
        return format_word("-");
    if (request->encoding == ENCODING_P_STATE || request->encoding == ENCODING_CPPC_LEVEL)
        return format_word("%s%" PRIu32, request->encoding == ENCODING_P_STATE ? "P" : "level ",
                           (uint32_t)request->raw);
    return format_word("0x%08" PRIx64, request->raw);
}

struct word hwp_words_qos_class(int64_t qos_class)
{
    if (qos_class == NOT_KNOWN)
        return format_word("-");
    return hwp_qos_class_name(qos_class) ? format_word("%s", hwp_qos_class_name(qos_class))
                                         : format_word("class %" PRId64, qos_class);
}

bool hwp_words_caps(struct model *model, const struct figures *figures, char *out, size_t size)
{
    const struct machine *machine = model_machine(model);
    size_t count = 0;
    bool is_only_heat = true;
    ARRAY_EACH (processor, &machine->cpus) {
        bool is_capped = gauge_mean_of(figures, (unsigned)processor->cpu, GAUGE_CAPPED) > 0;
        count += is_capped || gauge_mean_of(figures, (unsigned)processor->cpu, GAUGE_THROTTLED) > 0;
        is_only_heat &= !is_capped;
    }
    if (count > 0)
        text_append(out, size, "%s %zu of %zu CPUs.",
                    is_only_heat ? "Heat throttled" : "Firmware or heat capped", count,
                    machine->cpus.count);
    return count > 0;
}

struct word hwp_words_whole(double value)
{
    return is_unknown(value) ? format_word("-") : format_word("%.0f", value);
}
