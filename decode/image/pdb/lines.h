/* The C13 subsections that follow a compiland's symbols: lines, files and inlined functions. */
#pragma once

#include "decode/image/pdb/info.h"
#include "decode/image/spans.h"

struct pdb_line {
    bool has_file;
    uint32_t file;   /* an offset among its compiland's files */
    uint32_t number; /* zero when not known */
};

struct pdb_lines {
    struct msf_part subsections, files, imports, exports;
    struct code_spans tables; /* each with its subsection's offset */
    ARRAY(struct pdb_inlinee {
        uint64_t id;
        uint32_t file;
        uint32_t line;
    }) inlinees; /* by id */
};

/* Lists where everything is. Free them either way. */
bool pdb_lines_read(struct msf *msf, struct msf_part subsections, struct pdb_lines *lines);
void pdb_lines_free(struct pdb_lines *lines);

/* In code that was inlined, it is the line of the outermost call. */
struct pdb_line pdb_line_at(struct msf *msf, const struct pdb_lines *lines, uint64_t place);
/* Where an inlined function begins. */
struct pdb_line pdb_line_of_inlinee(const struct pdb_lines *lines, uint32_t id);
/* Zero for the numbers that mark code for a debugger, and that are no lines. */
uint32_t pdb_real_line(uint32_t number);
/* A glimpse of a line's file, or NULL. */
const char *pdb_glimpse_path(struct msf *msf, const struct pdb_info *info,
                             const struct pdb_lines *lines, struct pdb_line line);

/* Link-time code generation may give an id as one that another compiland exports. */
bool pdb_id_is_imported(uint32_t id);
/* Yields that compiland's name, as an offset in the table of strings, and its id for the thing. */
bool pdb_find_import(struct msf *msf, const struct pdb_lines *lines, uint32_t id,
                     uint32_t *exporter, uint32_t *local_id);
bool pdb_find_export(struct msf *msf, const struct pdb_lines *lines, uint32_t local_id,
                     uint32_t *id);
