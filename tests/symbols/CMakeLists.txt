# The test reads itself, and here also its own two halves: a stripped program and a debug file.
if(NOT WIN32)
  set(test $<TARGET_FILE:image_names_test>)
  set(half ${PROJECT_BINARY_DIR}/tests/image_names_test)
  target_compile_options(image_names_test PRIVATE -g)
  target_link_options(image_names_test PRIVATE -Wl,--build-id)
  add_custom_command(OUTPUT ${half}.debug ${half}.bare DEPENDS image_names_test
    COMMAND ${CMAKE_OBJCOPY} --only-keep-debug ${test} ${half}.debug
    COMMAND ${CMAKE_OBJCOPY} --strip-all --add-gnu-debuglink=${half}.debug ${test} ${half}.bare)
  add_custom_target(image_names_halves ALL DEPENDS ${half}.debug ${half}.bare)
endif()
