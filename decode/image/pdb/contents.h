/* An open PDB, as the files of this folder share it. */
#pragma once

#include "decode/image/pdb/frame_data.h"
#include "decode/image/pdb/members.h"
#include "decode/image/pdb/publics.h"

struct pdb {
    struct msf msf;
    struct pdb_info info;
    struct pdb_dbi dbi;
    struct pdb_sections sections;
    struct pdb_compilands compilands;
    struct pdb_publics publics;
    struct pdb_frame_data frame_data;
    struct pdb_types types, ids;
    struct pdb_definitions definitions;
};
