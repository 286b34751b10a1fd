# These tests drive Wine and tmux, and compare with the Linux build.
if(NOT (WIN32 AND CMAKE_CROSSCOMPILING))
  return()
endif()

# The stand-in for Windows's tracing calls, and the program that starts another above it.
file(GLOB standin_files CONFIGURE_DEPENDS standin/*.c)
add_library(standin SHARED ${standin_files})
target_link_libraries(standin PRIVATE decode)
add_executable(launcher launcher.c)
target_link_options(launcher PRIVATE -municode)
add_dependencies(launcher standin)
set_target_properties(standin launcher PROPERTIES
  PREFIX "" RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS test_*.py)
foreach(script IN LISTS scripts)
  get_filename_component(name ${script} NAME_WE)
  string(REPLACE test_ wine_ name ${name})
  # By its path: CMake would run a target through Wine, which drops a Linux program's status.
  add_test(NAME ${name} COMMAND ${Python3_EXECUTABLE} -B ${script})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77)
endforeach()

# Each made-up machine is a folder, so tests can run side by side. But all share Wine's processes,
# among which these look for their own.
set_tests_properties(wine_awake wine_code wine_heaps wine_orphans wine_profile wine_running
  wine_stacks wine_trace PROPERTIES RESOURCE_LOCK wine_processes COST 1000)
# The longest start first, so that none is left to end alone.
set_tests_properties(wine_live wine_timing PROPERTIES COST 1000)
