/* A symbol's name, in any scheme. */
#include "tests/fuzz/harness.h"

#include "decode/image/demangle.h"

void fuzz(const struct bytes *input)
{
    struct bytes name = {0};
    bytes_put(&name, input->items, input->count);
    bytes_put_u8(&name, 0);
    char *readable = demangle((const char *)name.items);
    if (readable && (!readable[0] || strlen(readable) > DEMANGLED_LIMIT_BYTES))
        abort();
    free(readable);
    ARRAY_FREE(&name);
}

void plant_seeds(void)
{
    static const char *const names[] = {
        "_ZNSt6vectorIiSaIiEE12emplace_backIJRKiEEERiDpOT_.cold@plt",
        "_ZZN4shop3addIiEEDTplfp_Li1EET_ENKUlvE_clEv@@SHOP_1.0",
        "_ZN4shop13Cart$LT$T$GT$3add17h0123456789abcdefE.llvm.42",
        "_RINvNtCs1234_4shop4cart3addFG_RL0_hEuTB2_mEKj8_E",
        "_RNvC4shopu7caf_dma",
        "_Sleep@4",
        "??$add@U?$pair@$$CBHW4Kind@@@@P6AHH@ZAEAY02$$CBD$0?4$1?all@@3HA@shop@@YAXPEAUItem@0@0@Z",
        "??R<lambda_1>@?1??main@?A0x1b2c3d4e@@YAHXZ@QEBA?A?<auto>@@P8Cart@@EBAXXZ@Z",
        "??__F?all@Cart@@2HA@@YAXXZ",
        "??BCart@@$4PPPPPPPM@A@EAAHXZ",
        "??_7Cart@@6BBase@@@",
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        struct bytes seed = {0};
        bytes_put(&seed, names[i], strlen(names[i]));
        plant(seed);
    }
}
