/* name_etl_addresses FILE.etl: names each "PID TICKS ADDRESS" on standard input, in decimal, as the
 * reader of .etl files would. Each gives a line of fields between tabs: the module, the function,
 * the offset, and then the module's time stamp, size, PDB name, age and GUID, if it has an
 * identity. */
#include "decode/etl/file.h"
#include "sources/files/etl_code.h"
#include "sources/files/io.h"
#include "tests/support/capture.h"

#include <inttypes.h>
#include <stdio.h>

static struct etw_decoder decoder;
static struct fact_table answers = {.names_limit_bytes = SIZE_MAX};

static bool read_code(const char *path, struct etl_code *code)
{
    uv_stat_t status;
    struct etl_file etl = {0};
    uv_file file = io_open_for_reading(path);
    if (file < 0 || io_status(file, &status) != 0)
        return false;
    bool is_open = etl_open(&etl, io_view(&file, status.st_size), &(struct fault){0});
    decoder.clock.ticks_per_s = etl.header.ticks_per_s;
    for (struct etl_buffer buffer; is_open && etl_next_buffer(&etl, &buffer);) {
        struct etl_records records = etl_load(&etl, &buffer);
        for (struct etw_record record; etl_records_next(&records, &record);) {
            etl_code_add_driver(code, &record);
            etl_code_add_process(code, &record);
        }
    }
    etl_close(&etl);
    io_close(file);
    return is_open;
}

static void ask(struct etl_code *code, struct code_addresses *asked)
{
    for (char line[80], *next; fgets(line, sizeof line, stdin);) {
        uint32_t pid = (uint32_t)strtoul(line, &next, 10);
        int64_t time_ns = etw_clock_ns(&decoder.clock, strtoull(next, &next, 10));
        struct etl_process process = etl_code_process(code, pid, time_ns);
        uint64_t address = code_map_tag(process.map, strtoull(next, NULL, 10), time_ns);
        symbols_request(code->symbols, process.symbol_pid, address);
        *ARRAY_PUSH(asked) = (struct code_address){process.symbol_pid, address};
    }
}

static void print_identity(uint32_t pid, uint64_t base)
{
    struct event key = event_make(FACT_MODULE, 0, 0);
    key.module.pid = pid;
    key.module.base = base;
    const struct fact *fact = fact_find(&answers, &key);
    if (!fact)
        return;
    struct module module = names_read_module(&fact->event, fact->text);
    printf("\t%" PRIu32 "\t%" PRIu64 "\t%s\t%" PRIu32 "\t", module.identity.timestamp, module.size,
           module.identity.pdb_name, module.identity.pdb_age);
    for (size_t i = 0; i < PDB_GUID_BYTES; i++)
        printf("%02x", module.identity.pdb_guid[i]);
    module_free(&module);
}

static void print_name(struct code_address code)
{
    struct event key = event_make(FACT_SYMBOL, 0, 0);
    key.symbol.pid = code.pid;
    key.symbol.address = code.address;
    const struct fact *fact = fact_find(&answers, &key);
    if (fact) {
        struct frame_name name;
        names_read_frame(&fact->event, fact->text, &name);
        printf("%s\t%s\t%" PRIu64, name.module, name.function, fact->event.symbol.offset);
        print_identity(code.pid, code.address - fact->event.symbol.offset);
    }
    printf("\n");
}

int main(int count, char **arguments)
{
    struct etl_code code = {.symbols = symbols_open(), .decoder = &decoder};
    struct code_addresses asked = {0};
    bool is_read = count == 2 && read_code(arguments[1], &code);
    if (is_read)
        ask(&code, &asked);
    take_names(code.symbols, &answers);
    ARRAY_EACH (address, &asked)
        print_name(*address);
    ARRAY_FREE(&asked);
    etl_code_free(&code);
    symbols_close(code.symbols);
    return is_read ? 0 : 2;
}
