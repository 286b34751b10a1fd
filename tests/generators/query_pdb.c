/* Asks a PDB about its types and symbols, and prints a line for each answer: a number, or "none".
 *
 *   query_pdb FILE QUESTION...
 *
 * A question is &SYMBOL for an offset from the image's base, TYPE for a size, or TYPE.MEMBER. */
#include "decode/image/pdb/pdb.h"
#include "sources/files/io.h"

#include <inttypes.h>
#include <stdio.h>

static bool answer(struct pdb *pdb, char *question, uint64_t *value)
{
    if (question[0] == '&')
        return pdb_find_symbol(pdb, question + 1, value);
    char *member = strchr(question, '.');
    if (member)
        *member++ = '\0';
    uint32_t bytes = 0;
    bool is_found = pdb_find_member(pdb, question, member, &bytes);
    *value = bytes;
    return is_found;
}

int main(int count, char **arguments)
{
    struct fault fault = {"cannot be opened"};
    uv_stat_t status;
    uv_file file = count > 1 ? io_open_for_reading(arguments[1]) : -1;
    struct pdb *pdb = file >= 0 && io_status(file, &status) == 0
                          ? pdb_open(io_view(&file, status.st_size), &fault)
                          : NULL;
    if (!pdb) {
        fprintf(stderr, "query_pdb: the file %s\n", fault.text);
        return 2;
    }
    for (int i = 2; i < count; i++) {
        uint64_t value;
        if (answer(pdb, arguments[i], &value))
            printf("%" PRIu64 "\n", value);
        else
            puts("none");
    }
    pdb_close(pdb);
    io_close(file);
    return 0;
}
