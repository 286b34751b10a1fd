#include "tui/commands/doctor.h"

#include "sources/files/output.h"
#include "sources/live/collector.h"
#include "sources/live/live.h"
#include "sources/pt/tracer.h"
#include "tui/commands/commands.h"
#include "tui/say.h"
#include "views/model/idle/idle.h"
#include "views/model/power/power.h"
#include "views/model/rows.h"
#include "views/model/warnings.h"
#include "views/reports/table.h"
#include "views/text/format.h"
#include "views/text/power_checks.h"

#define TRIAL_NS (3 * NS_PER_S)
/* Enough to measure the lag, and to find that a session delivers nothing. */
#define LAGGING_TRIAL_NS (15 * NS_PER_S)

struct findings {
    struct bytes shown, saved; /* the same, but for the raw payloads in the second */
    bool any_works, any_is_wrong, was_interrupted;
};

static void put_both(struct findings *findings, const char *lead, const char *text)
{
    table_put_paragraph(&findings->shown, lead, text);
    table_put_paragraph(&findings->saved, lead, text);
}

static void put_lines(struct bytes *out, struct bytes *lines)
{
    for (char *line = (char *)lines->items, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        table_put_paragraph(out, "    ", line);
    }
    ARRAY_FREE(lines);
}

static void describe_model(struct model *model, struct bytes *lines)
{
    const struct machine *machine = model_machine(model);
    const struct processor *processor = machine_cpu(machine, CPU_ALL);
    struct warnings warnings;
    char text[200];
    rows_describe_machine(machine, text, sizeof text);
    bytes_printf(lines, "%s, %s\n", text, fact_single_text(&model->facts, FACT_CPU_MODEL));
    idle_describe_driver(model, text, sizeof text);
    bytes_printf(lines, "basis: %s; idles by: %s; states:", idle_basis_name(model_basis(model)),
                 text[0] ? text : "not known");
    for (unsigned i = 0; i < machine->state_count; i++)
        bytes_printf(lines, " %s", processor->states[i].name);
    bytes_printf(lines, "%s\n", machine->state_count ? "" : " not known");
    char missing[TEXT_LIMIT_BYTES] = "";
    if (power_unavailable(model))
        bytes_printf(lines, "no power figures: %s\n", power_unavailable(model));
    else if (power_describe_missing(model, missing, sizeof missing))
        bytes_printf(lines, "some power figures are missing: %s\n", missing);
    warnings_collect(model, &warnings);
    for (size_t i = 0; i < warnings.count; i++)
        bytes_printf(lines, "warning: %s\n", warnings.texts[i]);
}

static void report_trial(struct findings *findings, const struct source *source,
                         struct model *model)
{
    for (int saving = 0; saving <= 1; saving++) {
        struct bytes lines = {0}, *out = saving ? &findings->saved : &findings->shown;
        describe_model(model, &lines);
        bool is_well = live_explain(source, &lines, saving);
        is_well &= power_checks_explain(model, model_totals(model), &lines);
        bytes_printf(out, "  %s\n", is_well ? "works" : "RUNS, BUT SOMETHING IS WRONG");
        put_lines(out, &lines);
        findings->any_is_wrong |= !is_well;
    }
    findings->any_works = true;
}

/* A trial shows no names. */
static void forgo_names(void *context)
{
    struct source *source = ((struct loop *)context)->source;
    if (source->awaits_names)
        source->operations->stop(source);
}

static void try_collector(const struct options *given, const struct collector *collector,
                          struct findings *findings)
{
    struct options options = *given;
    struct model *model = model_create(&(struct model_settings){0});
    struct fault fault = {0};
    struct loop loop;
    options.live.only_collector = collector->name;
    options.live.duration_ns = given->live.duration_ns ? given->live.duration_ns
                               : collector->receive    ? LAGGING_TRIAL_NS
                                                       : TRIAL_NS;
    loop_init(&loop, &options,
              (struct source_host){
                  .sink = {model_take, model}, .on_update = forgo_names, .context = &loop});
    say_progress("trying %s...", collector->name);

    put_both(findings, "", "");
    put_both(findings, format_word("%s: ", collector->name).text, collector->description);
    if (loop_open_source(&loop, &fault) && loop_start(&loop, NULL, &fault)) {
        loop_run_until(&loop, &loop.source->ended);
        report_trial(findings, loop.source, model);
    } else {
        put_both(findings, "  does not work: ", fault.text);
    }
    findings->was_interrupted = loop.was_interrupted;
    loop_close(&loop);
    model_destroy(model);
}

static void describe_system(struct findings *findings)
{
    uv_utsname_t system;
    struct bytes text = {0};
    bytes_printf(&text, "waketop %s", WAKETOP_VERSION);
    if (uv_os_uname(&system) == 0)
        bytes_printf(&text, " on %s %s, %s", system.sysname, system.release, system.machine);
    put_both(findings, "", (const char *)text.items);
    ARRAY_FREE(&text);
}

enum exit_status command_doctor(const struct options *options)
{
    struct findings findings = {0};
    struct fault fault = {0};
    struct output saved, shown;
    if (!command_open_result(options, true, &saved, &fault))
        return command_exit_status(&fault);
    progress_cancel(); /* the trials need no symbols */
    describe_system(&findings);
    for (size_t i = 0; os_idle_collectors[i] && !findings.was_interrupted; i++)
        try_collector(options, os_idle_collectors[i], &findings);
    say_progress_done();

    struct fault verdict;
    tracer_explain(options->live.root, &verdict);
    put_both(&findings, "", "");
    put_both(&findings, "Intel PT: ", verdict.text);

    if (saved.path && output_open(&shown, NULL, OUTPUT_NEW, &fault))
        command_deliver_text(&shown, &findings.shown, &fault);
    if (command_deliver_text(&saved, options->output ? &findings.saved : &findings.shown, &fault)) {
        if (findings.any_is_wrong)
            fault_set(&fault,
                      "a source gave results that cannot be trusted; please report this, with "
                      "the file that `waketop doctor -o FILE` saves");
        else if (!findings.any_works)
            fault_set(&fault, "no source works on this machine");
    }
    ARRAY_FREE(&findings.shown);
    ARRAY_FREE(&findings.saved);
    return command_exit_status(&fault);
}
