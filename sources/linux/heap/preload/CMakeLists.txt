# The library that is preloaded into a COMMAND whose heap is traced.
file(GLOB files CONFIGURE_DEPENDS *.c)
add_library(waketop-heap MODULE ${files}
    ${PROJECT_SOURCE_DIR}/decode/heap/mappings.c ${PROJECT_SOURCE_DIR}/decode/image/identity.c
    ${PROJECT_SOURCE_DIR}/decode/image/loaded.c ${PROJECT_SOURCE_DIR}/decode/support/reader.c)
strict(waketop-heap)
# It runs in programs that have no sanitizer. Its hooks rely on being jumped through.
target_compile_options(waketop-heap PRIVATE -fno-sanitize=all -O2 -foptimize-sibling-calls -fno-plt)
# It runs on the program's stack, of which frame pointers would take more than is promised.
target_compile_options(waketop-heap PRIVATE -fomit-frame-pointer)
target_link_options(waketop-heap PRIVATE -fno-sanitize=all
    -Wl,-z,defs,-z,now,-z,nodelete,-z,initfirst,-z,norelro,-Bsymbolic-functions)
# Of the files from decode/, it takes only the functions that it calls.
target_compile_options(waketop-heap PRIVATE -ffunction-sections)
target_link_options(waketop-heap PRIVATE -Wl,--gc-sections)
set_target_properties(waketop-heap PROPERTIES
    C_VISIBILITY_PRESET hidden LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(sources waketop-heap)

install(TARGETS waketop-heap DESTINATION lib/waketop)
