pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.9 REQUIRED)

function(unit_test name library)
  add_executable(${name}_test ${ARGN})
  target_link_libraries(${name}_test PRIVATE ${library} PkgConfig::CMOCKA)
  if(failing_alloc.c IN_LIST ARGN)
    target_link_options(${name}_test PRIVATE "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free")
  endif()
  add_test(NAME ${name} COMMAND ${name}_test)
endfunction()

unit_test(base program base/base_test.c)
unit_test(kernels program engine/kernels_test.c)
unit_test(history program engine/history_test.c engine/universe.c)
unit_test(search program engine/search_test.c engine/universe.c failing_alloc.c)
unit_test(sample program engine/sample_test.c engine/universe.c)
unit_test(mean program engine/mean_test.c)
unit_test(memory program engine/memory_test.c engine/universe.c failing_alloc.c)
unit_test(room program rules/room_test.c)
unit_test(order program share/order_test.c share/grove.c)
unit_test(sharing program share/sharing_test.c share/grove.c)
unit_test(values program kube/values_test.c)
unit_test(follow program kube/follow_test.c)
unit_test(api libstowplan api/api_test.c failing_alloc.c)
unit_test(offer_vectors libstowplan mesos/vectors_test.c mesos/market.c)
unit_test(offer_calls libstowplan mesos/calls_test.c mesos/market.c)
unit_test(offer_history program mesos/history_test.c mesos/books.c failing_alloc.c)
unit_test(aurora_vectors libstowplan aurora/vectors_test.c)
unit_test(aurora_history program aurora/history_test.c failing_alloc.c)

add_executable(embed ../examples/embed.c)
target_link_libraries(embed PRIVATE libstowplan)
add_test(NAME example COMMAND embed)
set_tests_properties(example PROPERTIES
  PASS_REGULAR_EXPRESSION "^web-0: n1\nweb-1: n2\nweb-2: fits nowhere\n$")

add_executable(two_level ../examples/two_level.c)
target_link_libraries(two_level PRIVATE libstowplan)
add_test(NAME two_level_example COMMAND two_level)
set_tests_properties(two_level_example PROPERTIES PASS_REGULAR_EXPRESSION
    "services runs cpus:2.mem:1024 on n1.*services runs cpus:2.mem:1024 on n3.*held back by: rack")

# Each Python file is a test, labelled with its folder.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/test_*.py peer/test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "(.*)/(.*)\\.py" "\\1.\\2" module ${script})
  add_test(NAME ${module} COMMAND Python3::Interpreter -B -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${module} PROPERTIES
    LABELS ${CMAKE_MATCH_1}
    ENVIRONMENT "STOWPLAN=$<TARGET_FILE:stowplan>;STOWPLAN_SANITIZED=${STOW_SANITIZE}"
    SKIP_REGULAR_EXPRESSION "skipped 'the tests against the real")
endforeach()
