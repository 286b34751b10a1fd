# Each test_NAME.py drives the built program as a user does, and is the test end_to_end_NAME.
if(WIN32)
  return()
endif()

# These check as much on CPUs that never sleep, so .ci/run has builds and linters run beneath them.
# Every other test has the label watches_cpus, and is spared that.
set(indifferent bad_input demangling download_progress dump.* dwarf etl_.* export flame_graph growth
  heap.* image_names late_downloads limits machines pdb report samples stalls stepping
  symbol_places synthetic terminal trace_.*)
list(JOIN indifferent | indifferent)

find_package(Python3 REQUIRED COMPONENTS Interpreter)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
foreach(script IN LISTS scripts)
  string(REGEX REPLACE "^test_(.*)\\.py$" "end_to_end_\\1" name ${script})
  add_test(NAME ${name} COMMAND Python3::Interpreter -B ${script}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 600 SKIP_RETURN_CODE 77 ENVIRONMENT WAKETOP_BUILD=${PROJECT_BINARY_DIR})
  if(NOT name MATCHES "^end_to_end_(${indifferent})$")
    set_tests_properties(${name} PROPERTIES LABELS watches_cpus)
  endif()
endforeach()

# The longest start first, so that none is left to end alone.
set_tests_properties(end_to_end_download_progress end_to_end_growth end_to_end_heap_attached
  end_to_end_heap_harmless end_to_end_heap_names end_to_end_monitor end_to_end_record
  end_to_end_terminal PROPERTIES COST 1000)

# These flood the whole machine with events, which any other live test would have to drink too.
set_tests_properties(end_to_end_live end_to_end_stepping end_to_end_storm
  end_to_end_thread_stacks end_to_end_triggers
  PROPERTIES RUN_SERIAL ON)
# Its short trials of doctor would be spent waiting while other tests close their tracepoints.
set_tests_properties(end_to_end_counter_groups PROPERTIES RUN_SERIAL ON)
# Its spinner needs a fair share of a CPU.
set_tests_properties(end_to_end_spinning PROPERTIES RUN_SERIAL ON)
