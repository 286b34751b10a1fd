/* The build identities of files of code, and how an address is written. */
#include "decode/dump/dump.h"
#include "decode/image/image.h"
#include "tests/support/capture.h"
#include "tests/support/check.h"
#include "tests/support/traced_program.h"

/* "RSDS", a GUID, an age of 7, and "a.pdb". */
#define CODEVIEW "52534453 00112233445566778899aabbccddeeff 07000000 612e70646200"

static void patch(struct bytes *file, size_t offset, const char *hex)
{
    struct bytes bytes = {0};
    put_hex(&bytes, hex);
    for (size_t i = 0; i < bytes.count; i++) {
        while (file->count <= offset + i)
            bytes_put_u8(file, 0);
        file->items[offset + i] = bytes.items[i];
    }
    ARRAY_FREE(&bytes);
}

static struct build_identity identity_of(const struct bytes *file)
{
    struct image image;
    assert_true(image_open(&image, view_of(file), false, &(struct fault){0}));
    image_close(&image);
    return image.identity;
}

static void assert_names_the_pdb(struct build_identity identity)
{
    for (unsigned i = 0; i < PDB_GUID_BYTES; i++)
        assert_int_equal(identity.pdb_guid[i], 0x11 * i);
    assert_int_equal(identity.pdb_age, 7);
}

TEST(an_elf_file_has_its_build_id)
{
    struct bytes file = {0};
    patch(&file, 0, "7f454c46 02010100 0000000000000000 0300 3e00");
    patch(&file, 32, "40");
    patch(&file, 54, "3800 0200");
    patch(&file, 64, "01000000 05000000");
    patch(&file, 120, "04000000 04000000 b000000000000000");
    patch(&file, 152, "28");
    patch(&file, 176, "04000000 04000000 01000000 474e5500 ffffffff"); /* of another kind */
    patch(&file, 196, "04000000 04000000 03000000 474e5500 0a0b0c0d");
    const uint8_t wanted[BUILD_ID_BYTES] = {10, 11, 12, 13};
    struct build_identity identity = identity_of(&file);
    assert_memory_equal(identity.build_id, wanted, BUILD_ID_BYTES);

    patch(&file, 128, "00"); /* the segment misses the notes, as in a file from eu-strip */
    assert_int_equal(identity_of(&file).build_id_bytes, 0);
    patch(&file, 40, "0001");
    patch(&file, 58, "4000 0100");
    patch(&file, 256, "00000000 07000000");
    patch(&file, 256 + 24, "b000000000000000 28");
    patch(&file, 256 + 63, "00");
    identity = identity_of(&file);
    assert_memory_equal(identity.build_id, wanted, BUILD_ID_BYTES);
    ARRAY_FREE(&file);
}

TEST(a_pe_file_has_its_stamp_and_names_its_pdb)
{
    enum { NT = 0x80, OPTIONAL_HEADER = NT + 24, DEBUG_DIRECTORY = OPTIONAL_HEADER + 112 + 6 * 8 };
    struct bytes file = program_as_pe();
    assert_int_equal(identity_of(&file).pdb_age, 0);
    patch(&file, NT + 8, "0000005f");
    patch(&file, OPTIONAL_HEADER + 64, "34120000");
    patch(&file, DEBUG_DIRECTORY, "003e0000 38000000");
    patch(&file, 0x3e00 + 12, "0d000000 1e000000 00100000"); /* of another kind */
    patch(&file, 0x3e1c + 12, "02000000 1e000000 403e0000");
    patch(&file, 0x3e40, CODEVIEW);
    struct build_identity identity = identity_of(&file);
    assert_int_equal(identity.timestamp, 0x5f000000);
    assert_int_equal(identity.checksum, 0x1234);
    assert_names_the_pdb(identity);

    struct image image;
    patch(&file, 0x3e1c + 16, "20");
    patch(&file, 0x3e40 + 24, "625c612e70646200");
    assert_true(image_open(&image, view_of(&file), false, &(struct fault){0}));
    assert_string_equal(image.pdb_path, "b\\a.pdb");
    assert_string_equal(image.identity.pdb_name, "a.pdb");
    image_close(&image);

    patch(&file, 0x3e1c + 16, "17"); /* a byte too short */
    assert_int_equal(identity_of(&file).pdb_guid[1], 0);
    ARRAY_FREE(&file);
}

TEST(a_minidumps_module_names_its_pdb)
{
    enum { MODULE = 48 };
    struct bytes file = {0};
    struct dump dump;
    patch(&file, 0, "4d444d50 93a70000 01000000 20000000");
    patch(&file, 32, "04000000 70000000 2c000000 01000000");
    patch(&file, MODULE + 0x4c, "1e000000 a0000000");
    patch(&file, 0xa0, CODEVIEW);
    assert_true(dump_open(&dump, view_of(&file), &(struct fault){0}));
    assert_int_equal(dump.modules.count, 1);
    assert_names_the_pdb(dump.modules.items[0].identity);
    dump_close(&dump);
    ARRAY_FREE(&file);
}

TEST(a_long_name_is_cut_and_its_offset_is_not)
{
    char text[32];
    address_format(text, sizeof text, "a.so", 0x1c);
    assert_string_equal(text, "a.so+0x1c");
    address_format(text, sizeof text, "", 0x1c);
    assert_string_equal(text, "0x1c");
    address_format(text, sizeof text, "libsomething_long.so", UINT64_MAX);
    assert_string_equal(text, "libsome+0xffffffffffffffff");
}

RUN_TESTS(T(an_elf_file_has_its_build_id), T(a_pe_file_has_its_stamp_and_names_its_pdb),
          T(a_minidumps_module_names_its_pdb), T(a_long_name_is_cut_and_its_offset_is_not))
