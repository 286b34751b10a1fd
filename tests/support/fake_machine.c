#include "tests/support/fake_machine.h"

#include "decode/support/text.h"
#include "sources/live/live.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <string.h>

void fake_create(struct fake_machine *machine)
{
    uv_fs_t request;
    *machine = (struct fake_machine){0};
    uv_os_tmpdir(machine->root, &(size_t){sizeof machine->root});
    text_append(machine->root, sizeof machine->root, "/waketop-fake-XXXXXX");
    assert_int_equal(uv_fs_mkdtemp(NULL, &request, machine->root, NULL), 0);
    text_copy(machine->root, sizeof machine->root, request.path);
    uv_fs_req_cleanup(&request);
}

void fake_write(const struct fake_machine *machine, const char *text, const char *path, ...)
{
    char whole[512];
    size_t start = (size_t)snprintf(whole, sizeof whole, "%s/", machine->root);
    va_list arguments;
    va_start(arguments, path);
    vsnprintf(whole + start, sizeof whole - start, path, arguments);
    va_end(arguments);
    for (char *slash = whole + start; (slash = strchr(slash, '/')); *slash++ = '/') {
        uv_fs_t request;
        *slash = '\0';
        uv_fs_mkdir(NULL, &request, whole, 0700, NULL);
        uv_fs_req_cleanup(&request);
    }
    FILE *file = fopen(whole, "w");
    assert_non_null(file);
    fprintf(file, "%s\n", text);
    fclose(file);
}

static void count_update(void *machine)
{
    ((struct fake_machine *)machine)->updates++;
}

void fake_start(struct fake_machine *machine, unsigned collect)
{
    struct fault fault = {0};
    uv_loop_init(&machine->loop);
    machine->model = model_create(&(struct model_settings){.history_bytes = 8 * MIB});
    machine->source =
        live_open(&(struct source_host){.loop = &machine->loop,
                                        .sink = {model_take, machine->model},
                                        .on_update = count_update,
                                        .context = machine},
                  &(struct live_settings){
                      .interval_ns = 50 * NS_PER_MS, .collect = collect, .root = machine->root},
                  &fault);
    assert_string_equal(fault.text, "");
    machine->source->operations->start(machine->source);
}

void fake_refresh(struct fake_machine *machine)
{
    for (unsigned before = machine->updates; machine->updates == before;)
        uv_run(&machine->loop, UV_RUN_ONCE);
}

const char *fake_report(struct fake_machine *machine)
{
    struct model *model = machine->model;
    return report_figures(model, model_figures(model, model->span), REPORT_CSV);
}

static void remove_tree(const char *path)
{
    uv_fs_t listing, removal;
    uv_dirent_t entry;
    bool is_folder = uv_fs_scandir(NULL, &listing, path, 0, NULL) >= 0;
    while (is_folder && uv_fs_scandir_next(&listing, &entry) == 0) {
        char inner[512];
        snprintf(inner, sizeof inner, "%s/%s", path, entry.name);
        remove_tree(inner);
    }
    (is_folder ? uv_fs_rmdir : uv_fs_unlink)(NULL, &removal, path, NULL);
    uv_fs_req_cleanup(&listing);
    uv_fs_req_cleanup(&removal);
}

void fake_remove(const struct fake_machine *machine, const char *path)
{
    char whole[512];
    snprintf(whole, sizeof whole, "%s/%s", machine->root, path);
    remove_tree(whole);
}

void fake_destroy(struct fake_machine *machine)
{
    if (machine->source) {
        machine->source->operations->close(machine->source);
        uv_run(&machine->loop, UV_RUN_DEFAULT);
        assert_int_equal(uv_loop_close(&machine->loop), 0);
        model_destroy(machine->model);
    }
    remove_tree(machine->root);
}
