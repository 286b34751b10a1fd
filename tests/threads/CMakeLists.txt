if(WIN32)
  return()
endif()

# Other builds only compile these, so that they are linted and cannot rot.
add_library(seen_close OBJECT seen_close.c)
programs(names descriptors.c tui)
if(CMAKE_C_FLAGS MATCHES "-fsanitize=thread")
  target_sources(tui INTERFACE $<TARGET_OBJECTS:seen_close>)
  add_test(NAME descriptors_reused COMMAND descriptors reused)
  add_test(NAME descriptors_raced COMMAND descriptors raced)
  set_tests_properties(descriptors_raced PROPERTIES
    PASS_REGULAR_EXPRESSION "data race.*Location is file descriptor")
endif()
