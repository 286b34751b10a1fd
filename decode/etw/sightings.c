#include "decode/etw/sightings.h"

#include "decode/etw/system.h"
#include "decode/support/text.h"

#define LIST_LIMIT_BYTES (256 * MIB)

enum { SIGHTING_TEXT_BYTES = sizeof(((struct etw_image *)0)->path) };
enum { IMAGE_ID_PDB = 36 };

/* Sorted by provider. Later versions of these only append fields. .NET's ids are those of its
 * manifest, ClrEtwAll.man: its manual has others. */
static const struct sighting_layout {
    uint16_t id;
    uint8_t provider, kind, moment;
} sighting_layouts[] = {
    {0x030a, ETW_KERNEL, SIGHTING_IMAGE, SEEN_LOADING},
    {0x1402, ETW_KERNEL, SIGHTING_IMAGE, SEEN_UNLOADING},
    {0x1403, ETW_KERNEL, SIGHTING_IMAGE, SEEN_IN_RUNDOWN},
    {0x1404, ETW_KERNEL, SIGHTING_IMAGE, SEEN_IN_RUNDOWN},
    {0x140a, ETW_KERNEL, SIGHTING_IMAGE, SEEN_LOADING},
    {0, ETW_IMAGE_ID, SIGHTING_IMAGE_ID, SEEN_IN_RUNDOWN},
    {IMAGE_ID_PDB, ETW_IMAGE_ID, SIGHTING_PDB, SEEN_IN_RUNDOWN},
    {5, ETW_KERNEL_PROCESS, SIGHTING_IMAGE, SEEN_LOADING},
    {6, ETW_KERNEL_PROCESS, SIGHTING_IMAGE, SEEN_UNLOADING},
    {137, ETW_DOTNET, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {138, ETW_DOTNET, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {139, ETW_DOTNET, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {140, ETW_DOTNET, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {141, ETW_DOTNET, SIGHTING_METHOD, SEEN_LOADING},
    {142, ETW_DOTNET, SIGHTING_METHOD, SEEN_UNLOADING},
    {143, ETW_DOTNET, SIGHTING_METHOD, SEEN_LOADING},
    {144, ETW_DOTNET, SIGHTING_METHOD, SEEN_UNLOADING},
    {149, ETW_DOTNET, SIGHTING_MANAGED_MODULE, SEEN_IN_RUNDOWN},
    {150, ETW_DOTNET, SIGHTING_MANAGED_MODULE, SEEN_IN_RUNDOWN},
    {152, ETW_DOTNET, SIGHTING_MANAGED_MODULE, SEEN_LOADING},
    {153, ETW_DOTNET, SIGHTING_MANAGED_MODULE, SEEN_UNLOADING},
    {141, ETW_DOTNET_RUNDOWN, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {142, ETW_DOTNET_RUNDOWN, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {143, ETW_DOTNET_RUNDOWN, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {144, ETW_DOTNET_RUNDOWN, SIGHTING_METHOD, SEEN_IN_RUNDOWN},
    {153, ETW_DOTNET_RUNDOWN, SIGHTING_MANAGED_MODULE, SEEN_IN_RUNDOWN},
    {154, ETW_DOTNET_RUNDOWN, SIGHTING_MANAGED_MODULE, SEEN_IN_RUNDOWN},
};

static const struct sighting_layout *layout_of(const struct etw_record *record)
{
    const struct sighting_layout *layout = sighting_layouts,
                                 *end = layout + COUNT_OF(sighting_layouts);
    for (; layout < end && layout->provider <= record->provider; layout++)
        if (layout->id == record->id && layout->provider == record->provider)
            return layout;
    return NULL;
}

/* Of a record about an image. */
static bool read_image_pid(const struct etw_record *record, uint32_t *pid)
{
    struct reader bytes = record->payload;
    bool has_size = record->provider != ETW_IMAGE_ID || record->id != IMAGE_ID_PDB;
    uint64_t base = read_pointer(&bytes, record->pointer_bytes);
    read_skip(&bytes, has_size ? record->pointer_bytes : 0);
    *pid = etw_image_pid(base, read_u32(&bytes));
    return !bytes.overrun;
}

bool sightings_pid_of(const struct etw_record *record, uint32_t *pid)
{
    const struct sighting_layout *layout = etw_may_tell_of_code(record) ? layout_of(record) : NULL;
    if (!layout)
        return false;
    if (layout->kind == SIGHTING_METHOD || layout->kind == SIGHTING_MANAGED_MODULE) {
        *pid = record->pid;
        return true;
    }
    return read_image_pid(record, pid);
}

bool sightings_is_driver(const struct etw_record *record)
{
    uint32_t pid;
    return (record->provider == ETW_KERNEL || record->provider == ETW_IMAGE_ID) &&
           read_image_pid(record, &pid) && pid == 0 && layout_of(record);
}

void sightings_add_hooks(struct hook_set *hooks)
{
    uint16_t ids[ETW_PROVIDER_ID_LIMIT];
    for (size_t i = sightings_list_ids(ETW_KERNEL, ids); i-- > 0;)
        hook_set_add(hooks, ids[i]);
}

size_t sightings_list_ids(enum etw_provider provider, uint16_t ids[ETW_PROVIDER_ID_LIMIT])
{
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(sighting_layouts); i++)
        if (sighting_layouts[i].provider == provider)
            ids[count++] = sighting_layouts[i].id;
    return count;
}

static bool read_image(const struct etw_record *record, struct etw_sighting *sighting, char *text)
{
    struct etw_image image;
    if (!etw_read_image(record, &image))
        return false;
    sighting->base = image.module.base;
    sighting->size = image.module.size;
    sighting->image.timestamp = image.module.identity.timestamp;
    sighting->image.checksum = image.module.identity.checksum;
    text_copy(text, SIGHTING_TEXT_BYTES, image.path);
    return true;
}

static bool read_image_id(const struct etw_record *record, struct etw_sighting *sighting)
{
    struct reader bytes = record->payload;
    sighting->base = read_pointer(&bytes, record->pointer_bytes);
    sighting->size = read_pointer(&bytes, record->pointer_bytes);
    read_skip(&bytes, 4);
    sighting->image.timestamp = read_u32(&bytes);
    return !bytes.overrun;
}

static bool read_pdb(const struct etw_record *record, struct etw_sighting *sighting, char *text)
{
    struct reader bytes = record->payload;
    sighting->base = read_pointer(&bytes, record->pointer_bytes);
    read_skip(&bytes, 4);
    const uint8_t *guid = read_bytes(&bytes, PDB_GUID_BYTES);
    sighting->pdb.age = read_u32(&bytes);
    if (bytes.overrun)
        return false;
    memcpy(sighting->pdb.guid, guid, PDB_GUID_BYTES);
    text_read_string(&bytes, text, SIGHTING_TEXT_BYTES);
    return true;
}

/* The runtime's ids and addresses have 64 bits in a 32-bit process too. */
static bool read_managed_module(const struct etw_record *record, struct etw_sighting *sighting,
                                char *text)
{
    struct reader bytes = record->payload;
    sighting->managed.module_id = read_u64(&bytes);
    read_skip(&bytes, 8 + 4 + 4);
    text_read_utf16(&bytes, text, SIGHTING_TEXT_BYTES);
    return !bytes.overrun;
}

/* A generic class's name holds its arguments' names, so it is cut to leave the method's room. */
static bool read_method(const struct etw_record *record, struct etw_sighting *sighting, char *text)
{
    struct reader bytes = record->payload;
    char class_name[400], name[200];
    sighting->managed.method_id = read_u64(&bytes);
    sighting->managed.module_id = read_u64(&bytes);
    sighting->base = read_u64(&bytes);
    sighting->size = read_u32(&bytes);
    sighting->managed.token = read_u32(&bytes);
    read_skip(&bytes, 4);
    bool is_verbose = record->id == 139 || record->id == 140 || record->id >= 143;
    if (is_verbose) {
        text_read_utf16(&bytes, class_name, sizeof class_name);
        text_read_utf16(&bytes, name, sizeof name);
        text_append(text, SIGHTING_TEXT_BYTES, "%s%s%s", class_name,
                    class_name[0] && name[0] ? "." : "", name);
    }
    return !bytes.overrun;
}

static bool read_sighting(const struct etw_record *record, struct etw_sighting *sighting,
                          char *text)
{
    switch (sighting->kind) {
    case SIGHTING_IMAGE_ID: return read_image_id(record, sighting);
    case SIGHTING_PDB: return read_pdb(record, sighting, text);
    case SIGHTING_IMAGE: return read_image(record, sighting, text);
    case SIGHTING_MANAGED_MODULE: return read_managed_module(record, sighting, text);
    default: return read_method(record, sighting, text);
    }
}

static void append(struct sightings *sightings, struct etw_sighting sighting, const char *text)
{
    if (sightings->all.count * sizeof sighting + sightings->texts.count > LIST_LIMIT_BYTES)
        return;
    sighting.text_at = (uint32_t)sightings->texts.count;
    *ARRAY_PUSH(&sightings->all) = sighting;
    bytes_put(&sightings->texts, text, strlen(text) + 1);
}

void sightings_add(struct sightings *sightings, const struct etw_record *record)
{
    const struct sighting_layout *layout = layout_of(record);
    if (!layout)
        return;
    struct etw_sighting sighting = {record->ticks, .kind = layout->kind, .moment = layout->moment};
    char text[SIGHTING_TEXT_BYTES];
    text[0] = '\0';
    if (read_sighting(record, &sighting, text))
        append(sightings, sighting, text);
}

/* Texts lie in the order of arrival, which decides last. */
static int by_time_and_place(const void *one, const void *other)
{
    const struct etw_sighting *a = one, *b = other;
    if (a->ticks != b->ticks)
        return ORDER(a->ticks, b->ticks);
    if (a->base != b->base)
        return ORDER(a->base, b->base);
    return a->kind != b->kind ? ORDER(a->kind, b->kind) : ORDER(a->text_at, b->text_at);
}

void sightings_sort(struct sightings *sightings)
{
    ARRAY_SORT(&sightings->all, by_time_and_place);
}

void sightings_copy(struct sightings *to, const struct sightings *from, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        append(to, from->all.items[i], sighting_text(from, &from->all.items[i]));
}

void sightings_free(struct sightings *sightings)
{
    ARRAY_FREE(&sightings->all);
    ARRAY_FREE(&sightings->texts);
}
