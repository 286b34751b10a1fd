#include "decode/files/foreign.h"

#include "decode/support/reader.h"

#include <ctype.h>
#include <string.h>

#define MAGIC(text) text, sizeof(text) - 1
#define RECORD_AGAIN "or record again with `waketop record -o run.wtr`"
#define UNPACK "unpack it first"
#define UNPACK_TRACE "unpack it and open the trace inside"
#define RUN_IT "to watch one, use `waketop -- PROGRAM`"
#define PERFETTO_UI "open it at ui.perfetto.dev, " RECORD_AGAIN

enum { CERTAIN = true, TRACE = true, TAR_MAGIC_OFFSET = 257, ELF_TYPE_OFFSET = 16, ELF_CORE = 4 };

static const struct signed_kind {
    const char *magic;
    size_t size;
    struct foreign_kind kind;
} signed_kinds[] = {
    {MAGIC("PK\3\4"), {"a zip archive", "unzip it and open the trace inside", CERTAIN, false}},
    {MAGIC("PK\5\6"), {"an empty zip archive", WHAT_OPENS, CERTAIN, false}},
    {MAGIC("\x1f\x8b"), {"gzip-compressed", UNPACK, false, false}},
    {MAGIC("\x28\xb5\x2f\xfd"), {"zstd-compressed", UNPACK, CERTAIN, false}},
    {MAGIC("\x04\x22\x4d\x18"), {"lz4-compressed", UNPACK, CERTAIN, false}},
    {MAGIC("\3757zXZ"), {"xz-compressed", UNPACK, CERTAIN, false}},
    {MAGIC("BZh"), {"bzip2-compressed", UNPACK, false, false}},
    {MAGIC("7z\xbc\xaf"), {"a 7-Zip archive", UNPACK_TRACE, CERTAIN, false}},
    {MAGIC("Rar!"), {"a RAR archive", UNPACK_TRACE, CERTAIN, false}},
    {MAGIC("MSCF"), {"a cabinet archive", "expand it and open the trace inside", CERTAIN, false}},

    {MAGIC("\027\010\104tracing"),
     {"a trace-cmd file", "open it with KernelShark or `trace-cmd report`, " RECORD_AGAIN, CERTAIN,
      TRACE}},
    {MAGIC("2ELIFREP"),
     {"a perf.data file of a big-endian machine", "read it with `perf script`", CERTAIN, TRACE}},
    {MAGIC("PERFFILE"),
     {"a perf.data file in perf's first format", "read it with `perf script`", CERTAIN, TRACE}},
    {MAGIC("\xc1\x1f\xfc\xc1"),
     {"a CTF trace, as from LTTng", "read it with babeltrace2, " RECORD_AGAIN, CERTAIN, TRACE}},
    {MAGIC("\x57\x1d\xd1\x75"),
     {"a CTF trace's metadata", "read its folder with babeltrace2, " RECORD_AGAIN, CERTAIN, TRACE}},
    {MAGIC("\x10\0\4FxT\x16\0"), {"a Fuchsia trace", "open it at ui.perfetto.dev", CERTAIN, TRACE}},
    {MAGIC("KDUMP   "), {"a Linux crash dump", "open it with crash or drgn", CERTAIN, TRACE}},
    {MAGIC("ElfFile"), {"a Windows event log (.evtx)", WHAT_OPENS, CERTAIN, TRACE}},

    {MAGIC("\177ELF"), {"a program", RUN_IT, CERTAIN, false}},
    {MAGIC("MZ"), {"a Windows program", RUN_IT, false, false}},
    {MAGIC("version https://git-lfs"),
     {"a Git LFS pointer", "fetch the file with `git lfs pull`", CERTAIN, false}},
    {MAGIC("\xff\xfe"),
     {"UTF-16 text",
      "Windows PowerShell's `>` and `|` turn a binary file into that, so write it with -o FILE",
      false, false}},
    {MAGIC("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{\"ph\":\"M\",\"pid\":1,"),
     {"an export for ui.perfetto.dev", "open the file that it was made from", CERTAIN, false}},
};

bool foreign_is_text(const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (bytes[i] < 0x20 && bytes[i] != '\t' && bytes[i] != '\n' && bytes[i] != '\r')
            return false;
    return true;
}

/* In the pattern, 0 stands for a digit, and 9 for one or more. */
static bool starts_like(const uint8_t *at, const uint8_t *end, const char *pattern)
{
    for (; *pattern; pattern++) {
        bool wants_digit = *pattern == '0' || *pattern == '9';
        if (at == end || !(wants_digit ? isdigit(*at) : *at == (uint8_t)*pattern))
            return false;
        for (at++; *pattern == '9' && at < end && isdigit(*at);)
            at++;
    }
    return true;
}

static bool contains(const uint8_t *start, size_t size, const char *pattern)
{
    for (size_t i = 0; i < size; i++)
        if (starts_like(start + i, start + size, pattern))
            return true;
    return false;
}

static const struct foreign_kind *find_text_trace(const uint8_t *start, size_t size)
{
    static const struct foreign_kind ftrace = {"an ftrace listing", PERFETTO_UI, CERTAIN, TRACE},
                                     json = {"a trace in Chrome's JSON format", PERFETTO_UI,
                                             CERTAIN, TRACE},
                                     listing = {
                                         "a listing of events, as from `perf script` or ftrace",
                                         "open the perf.data file itself, " RECORD_AGAIN, CERTAIN,
                                         TRACE};
    const uint8_t *end = start + size;
    if (starts_like(start, end, "cpus=9\n") || starts_like(start, end, "version = 9\n") ||
        contains(start, size, "# tracer: "))
        return &ftrace;
    if (size > 0 && (start[0] == '{' || start[0] == '[') &&
        (contains(start, size, "\"traceEvents\"") || contains(start, size, "\"ph\":")))
        return &json;
    if (starts_like(start, end, "# ========\n# captured on") ||
        contains(start, size, " 9.000009: "))
        return &listing;
    return NULL;
}

/* Whether it is made of protobuf fields. When `is_cut`, the last may end beyond the bytes. */
static bool is_message(struct reader fields, bool is_cut)
{
    enum { VARINT = 0, FIXED_64 = 1, DELIMITED = 2, FIXED_32 = 5, FIELD_LIMIT = 4096 };
    while (fields.left > 0 && !fields.overrun) {
        uint64_t tag = read_varint(&fields), type = tag & 7;
        if (fields.overrun)
            break;
        if (tag >> 3 == 0 || tag >> 3 >= FIELD_LIMIT)
            return false;
        if (type == VARINT)
            read_varint(&fields);
        else if (type == DELIMITED)
            read_skip(&fields, read_varint(&fields));
        else if (type == FIXED_64 || type == FIXED_32)
            read_skip(&fields, type == FIXED_64 ? 8 : 4);
        else
            return false;
    }
    return !fields.overrun || is_cut;
}

/* It has no magic number: it is a run of packets, each of which is field 1 and a message. */
static bool is_perfetto(const uint8_t *start, size_t size)
{
    enum { PACKET_TAG = 0x0a, PACKET_LIMIT_BYTES = 256 * 1024 * 1024 };
    for (struct reader packets = reader_of(start, size); packets.left > 0;) {
        if (read_u8(&packets) != PACKET_TAG)
            return false;
        uint64_t length = read_varint(&packets);
        bool is_cut = length > packets.left;
        if (length > PACKET_LIMIT_BYTES ||
            !is_message(read_part(&packets, MIN(length, packets.left)), is_cut))
            return false;
    }
    return true;
}

const struct foreign_kind *foreign_find(const uint8_t *start, size_t size)
{
    static const struct foreign_kind tar = {"a tar archive", UNPACK_TRACE, CERTAIN, false},
                                     core = {"a Linux core dump",
                                             "open it with gdb, or a kernel's with crash", CERTAIN,
                                             TRACE},
                                     perfetto = {"a Perfetto trace", PERFETTO_UI, false, TRACE};
    if (size >= ELF_TYPE_OFFSET + 2 && memcmp(start, "\177ELF", 4) == 0 &&
        load_u16(start + ELF_TYPE_OFFSET) == ELF_CORE)
        return &core;
    for (const struct signed_kind *row = signed_kinds; row < signed_kinds + COUNT_OF(signed_kinds);
         row++)
        if (size >= row->size && memcmp(start, row->magic, row->size) == 0)
            return &row->kind;
    if (foreign_is_text(start, size))
        return find_text_trace(start, size);
    if (size > TAR_MAGIC_OFFSET && starts_like(start + TAR_MAGIC_OFFSET, start + size, "ustar"))
        return &tar;
    return is_perfetto(start, size) ? &perfetto : NULL;
}
