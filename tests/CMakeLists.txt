system_library(cmocka cmocka.h cmocka)
add_compile_options(-Werror=unused-function) # a test that is written but never run

# Shared by all the C tests: builders of bytes, the generator of synthetic traces, and checks.
file(GLOB support_files CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_files})
target_link_libraries(test_support PUBLIC tui system::cmocka)
target_compile_definitions(test_support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

# Makes one program of each file that matches, named for it, and returns the names.
function(programs names pattern)
  file(GLOB files CONFIGURE_DEPENDS ${pattern})
  if(WIN32)
    list(FILTER files EXCLUDE REGEX "/linux_[^/]*$")
  else()
    list(FILTER files EXCLUDE REGEX "/windows_[^/]*$")
  endif()
  set(made)
  foreach(file IN LISTS files)
    get_filename_component(name ${file} NAME_WE)
    add_executable(${name} ${file})
    target_link_libraries(${name} PRIVATE ${ARGN})
    set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
    list(APPEND made ${name})
  endforeach()
  set(${names} ${made} PARENT_SCOPE)
endfunction()

programs(unit_tests unit/*_test.c test_support)
foreach(name IN LISTS unit_tests)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
  if(name MATCHES "^linux_")
    set_tests_properties(${name} PROPERTIES LABELS watches_cpus)
  endif()
endforeach()

programs(generators generators/*.c test_support)

# Any other folder brings its own list.
file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  get_filename_component(folder ${list} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
