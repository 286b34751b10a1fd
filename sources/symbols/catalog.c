#include "sources/symbols/catalog.h"

#include "decode/fact.h"
#include "decode/image/demangle.h"
#include "decode/support/text.h"
#include "sources/symbols/places.h"

enum { TOLD_PROBLEM_LIMIT = 3, IDLE_LIMIT = 32 };

/* The ways to its contents and its root may have gone with the process that had it before. */
static struct catalog_entry *renew(struct catalog_entry *file, const struct module *module)
{
    if (file->mapping_count == 0 && !file->is_open && !file->is_queued) {
        module_free(&file->module);
        file->module = module_copy(module);
    }
    return file;
}

struct catalog_entry *catalog_add(struct catalog *catalog, const struct module *module)
{
    uint64_t hash = module_hash_file(module);
    for (uint32_t number; (number = id_map_get(&catalog->by_hash, hash)); hash++)
        if (module_is_same_file(&catalog->files.items[number - 1]->module, module))
            return renew(catalog->files.items[number - 1], module);
    struct catalog_entry *file = array_allocate(1, sizeof *file);
    file->module = module_copy(module);
    *ARRAY_PUSH(&catalog->files) = file;
    id_map_put(&catalog->by_hash, hash, (uint32_t)catalog->files.count);
    return file;
}

static void set_problem(struct catalog *catalog, struct catalog_entry *file, const char *problem)
{
    if (strcmp(file->problem ? file->problem : "", problem) == 0)
        return;
    free(file->problem);
    file->problem = problem[0] ? text_duplicate(problem) : NULL;
    catalog->has_new_problem = true;
}

/* A file that still has its identity is never downloaded again, so only the user can replace it. */
static void set_damage(struct catalog *catalog, struct catalog_entry *file, const char *damage)
{
    const struct symbol_files *found = &file->found;
    const char *cached = places_within_cache(found->debug ? found->debug : found->image);
    struct fault problem;
    fault_set(&problem, "%s", damage);
    if (cached)
        fault_set(&problem, "%s; to download it again, delete %s from the cache of symbols", damage,
                  cached);
    set_problem(catalog, file, problem.text);
}

void catalog_open(struct catalog *catalog, struct catalog_entry *file)
{
    if (file->is_open)
        return;
    struct fault refusal = {""}, damage = {""};
    search_files(&file->module, &file->found, &refusal);
    file->reader = providers_open(&file->module, &file->found, &damage);
    file->is_open = true;
    if (fault_is_set(&refusal))
        set_problem(catalog, file, refusal.text);
    else if (fault_is_set(&damage))
        set_damage(catalog, file, damage.text);
}

static void close_file(struct catalog_entry *file)
{
    if (file->reader.provider)
        file->reader.provider->close(file->reader.state);
    search_free(&file->found);
    file->reader = (struct symbol_reader){0};
    file->is_open = false;
}

void catalog_map(struct catalog *catalog, struct catalog_entry *file)
{
    file->mapping_count++;
    for (size_t i = catalog->idle.count; i-- > 0;)
        if (catalog->idle.items[i] == file)
            ARRAY_REMOVE(&catalog->idle, i, 1);
}

void catalog_unmap(struct catalog *catalog, struct catalog_entry *file)
{
    if (--file->mapping_count > 0 || !file->is_open)
        return;
    *ARRAY_PUSH(&catalog->idle) = file;
    if (catalog->idle.count > IDLE_LIMIT) {
        close_file(catalog->idle.items[0]);
        ARRAY_REMOVE(&catalog->idle, 0, 1);
    }
}

void catalog_end_download(struct catalog *catalog, struct catalog_entry *file, bool has_more,
                          const struct fault *problem)
{
    file->was_downloaded = true;
    if (has_more) {
        close_file(file);
        set_problem(catalog, file, "");
        catalog_open(catalog, file);
    }
    if (fault_is_set(problem))
        set_problem(catalog, file, problem->text);
}

static void demangle_frames(struct source_frames *frames)
{
    ARRAY_EACH (frame, frames) {
        char *readable = demangle(frame->function);
        if (readable) {
            free(frame->function);
            frame->function = readable;
        }
    }
}

const struct symbol_name *catalog_look_up(struct catalog *catalog, struct catalog_entry *file,
                                          uint64_t offset)
{
    struct symbol_name *name = &catalog->name;
    catalog_open(catalog, file);
    frames_free(&name->frames);
    *name = (struct symbol_name){0};
    text_copy(name->module, sizeof name->module, module_name(&file->module));
    if (file->reader.provider)
        file->reader.provider->look_up(file->reader.state, offset, name);
    demangle_frames(&name->frames);
    if (name->damage && !file->problem)
        set_damage(catalog, file, name->damage);
    return name;
}

static bool is_first_with_its_problem(const struct catalog *catalog, size_t index)
{
    const char *problem = catalog->files.items[index]->problem;
    for (size_t i = 0; problem && i < index; i++) {
        const char *earlier = catalog->files.items[i]->problem;
        if (earlier && strcmp(earlier, problem) == 0)
            return false;
    }
    return problem != NULL;
}

void catalog_tell_problems(struct catalog *catalog, struct bytes *facts)
{
    char text[TEXT_LIMIT_BYTES] = "";
    size_t count = 0;
    if (!catalog->has_new_problem)
        return;
    catalog->has_new_problem = false;
    for (size_t i = 0; i < catalog->files.count; i++) {
        if (!is_first_with_its_problem(catalog, i) || ++count > TOLD_PROBLEM_LIMIT)
            continue;
        text_append(text, sizeof text, "%s %.300s.",
                    count == 1 ? "Some names are missing:" : " Also,",
                    catalog->files.items[i]->problem);
    }
    if (count > TOLD_PROBLEM_LIMIT)
        text_append(text, sizeof text, " %zu more symbol file%s had such a problem.",
                    count - TOLD_PROBLEM_LIMIT, plural(count - TOLD_PROBLEM_LIMIT));
    fact_put_note(facts, NOTE_SYMBOL_FILES, "%s", text);
}

void catalog_free(struct catalog *catalog)
{
    ARRAY_EACH (file, &catalog->files) {
        close_file(*file);
        module_free(&(*file)->module);
        free((*file)->problem);
        free(*file);
    }
    ARRAY_FREE(&catalog->files);
    ARRAY_FREE(&catalog->idle);
    id_map_free(&catalog->by_hash);
    frames_free(&catalog->name.frames);
}
