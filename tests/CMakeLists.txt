# Builds the C tests, and registers every test with ctest. docs/testing.md describes the tests.

pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_package(Python3 3.9 REQUIRED)

# unit_test(LIBRARY SOURCE [HELPER...]) builds and registers one cmocka test. The test is named after
# SOURCE: sched/engine/search_test.c gives sched.engine.search_test.
function(unit_test library source)
  string(REGEX REPLACE "\\.c$" "" name ${source})
  string(REPLACE "/" "." name ${name})
  add_executable(${name} ${source} ${ARGN})
  target_include_directories(${name} PRIVATE . support)
  target_link_libraries(${name} PRIVATE ${library} PkgConfig::CMOCKA)
  if(support/failing_alloc.c IN_LIST ARGN)
    target_link_options(${name} PRIVATE "LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=free")
  endif()
  add_test(NAME ${name} COMMAND ${name})
endfunction()

unit_test(program base/core/base_test.c)
unit_test(program base/util/parallel_test.c)
unit_test(program base/parse/json_test.c)
unit_test(program base/util/regex_test.c)
unit_test(program sched/engine/kernels_test.c)
unit_test(program sched/engine/label_test.c)
unit_test(program sched/engine/history_test.c sched/engine/random_cluster.c)
unit_test(program sched/engine/search_test.c sched/engine/random_cluster.c support/failing_alloc.c)
unit_test(program sched/engine/search_workloads_test.c)
unit_test(program sched/engine/sample_test.c sched/engine/random_cluster.c)
unit_test(program sched/engine/averaging_test.c)
unit_test(program sched/engine/memory_test.c sched/engine/random_cluster.c support/failing_alloc.c)
unit_test(program sched/plugins/devices_test.c)
unit_test(program sched/plugins/device_claims_test.c sched/plugins/naive_devices.c sched/plugins/random_devices.c support/failing_alloc.c)
unit_test(program sched/plugins/device_search_test.c sched/plugins/random_devices.c)
unit_test(program sched/binpack/binpack_test.c support/failing_alloc.c)
unit_test(program sched/preempt/preempt_test.c sched/engine/random_cluster.c)
unit_test(program sched/queue/order_test.c sched/queue/fixture.c)
unit_test(program sched/queue/sharing_test.c sched/queue/fixture.c)
unit_test(program sched/queue/mixed_gang_test.c sched/queue/fixture.c)
unit_test(program sched/queue/share_history_test.c sched/queue/fixture.c)
unit_test(program sched/queue/starvation_test.c sched/queue/fixture.c)
unit_test(program sched/queue/completion_test.c sched/queue/fixture.c)
unit_test(program sched/queue/vacancy_test.c sched/queue/fixture.c)
unit_test(program sched/queue/topology_test.c sched/queue/fixture.c)
unit_test(program whatif/questions/copies_test.c sched/engine/random_cluster.c)
unit_test(program whatif/questions/drain_plan_test.c whatif/questions/random_dump.c)
unit_test(program whatif/questions/removal_test.c whatif/questions/random_dump.c)
unit_test(program whatif/questions/search_test.c whatif/questions/random_dump.c)
unit_test(program kube/objects/values_test.c)
unit_test(program kube/objects/load_test.c)
unit_test(program kube/cel/cel_test.c)
unit_test(program kube/kueue/quota_tree_test.c)
unit_test(program kube/informer/live_cache_test.c)
unit_test(libstowplan lib/api/api_test.c support/failing_alloc.c)
unit_test(libstowplan lib/mesos/vectors_test.c lib/mesos/fixture.c)
unit_test(libstowplan lib/mesos/calls_test.c lib/mesos/fixture.c)
unit_test(program lib/mesos/history_test.c lib/mesos/model.c support/failing_alloc.c)
unit_test(libstowplan lib/aurora/vectors_test.c)
unit_test(program lib/aurora/history_test.c support/failing_alloc.c)

# kube/cel/peer/test_differential.py runs this.
add_executable(selector_results kube/cel/selector_results.c)
target_link_libraries(selector_results PRIVATE program)

# The saved fuzz inputs run as an ordinary test with any compiler. The fuzzer itself needs clang.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS fuzz/corpus.tar.xz)
file(ARCHIVE_EXTRACT INPUT ${CMAKE_CURRENT_SOURCE_DIR}/fuzz/corpus.tar.xz DESTINATION ${CMAKE_CURRENT_BINARY_DIR})
add_library(fuzz_targets OBJECT fuzz/targets.c)
target_link_libraries(fuzz_targets PUBLIC program)
add_executable(corpus_test fuzz/corpus_test.c)
target_link_libraries(corpus_test PRIVATE fuzz_targets)
add_test(NAME corpus COMMAND corpus_test corpus)
add_executable(fuzzer EXCLUDE_FROM_ALL fuzz/libfuzzer.c)
target_link_libraries(fuzzer PRIVATE fuzz_targets -fsanitize=fuzzer)

# The example programs must print the expected placements.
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

# Each Python file is one test. Its label is "peer" if it needs a real server or a browser, "package" if
# it tests what is installed, and "cli" otherwise. Tests in a public/ folder need files that the project
# does not ship, so they are left out.
file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(FILTER scripts EXCLUDE REGEX "/public/")
set(environment STOWPLAN=$<TARGET_FILE:stowplan> STOWPLAN_SANITIZED=${STOW_SANITIZE}
    PYTHONPYCACHEPREFIX=${CMAKE_BINARY_DIR}/pycache)
foreach(script ${scripts})
  set(label cli)
  if(script MATCHES "(^|/)(peer|package)/")
    set(label ${CMAKE_MATCH_2})
  endif()
  string(REGEX REPLACE "\\.py$" "" module ${script})
  string(REPLACE "/" "." module ${module})
  add_test(NAME ${module} COMMAND Python3::Interpreter -m unittest -v ${module}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${module} PROPERTIES
    LABELS ${label}
    ENVIRONMENT "${environment}"
    SKIP_REGULAR_EXPRESSION "skipped 'the tests against the real")
  if(label STREQUAL peer) # These are the longest, so they start first.
    set_tests_properties(${module} PROPERTIES COST 100)
  endif()
endforeach()

# Checks that the example in CONTRIBUTING.md works, by building the program again with the plugin
# and the profile entry that the example shows.
set(guide ${CMAKE_SOURCE_DIR}/CONTRIBUTING.md)
set(profile ${CMAKE_SOURCE_DIR}/src/sched/plugins/kubernetes_profile.c)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${guide} ${profile})
file(READ ${guide} text)
string(REGEX MATCH "```c\n([^`]*)```.*```c\n([^`]*)```" found "${text}")
set(plugin "${CMAKE_MATCH_1}")
file(READ ${profile} text)
string(REPLACE "        {\"ImageLocality\"" "${CMAKE_MATCH_2}{\"ImageLocality\"" text "${text}")
file(CONFIGURE OUTPUT guide_plugin.c CONTENT "@plugin@" @ONLY)
file(CONFIGURE OUTPUT guide_profile.c CONTENT "@text@" @ONLY)
add_executable(with_guide_plugin ../src/cli/commands/main.c guide_plugin.c guide_profile.c)
target_link_libraries(with_guide_plugin PRIVATE program)
add_test(NAME guide COMMAND with_guide_plugin why -c examples/cluster.yaml shop/web -o json
         WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
set_tests_properties(guide PROPERTIES PASS_REGULAR_EXPRESSION "\"FewestTasks\": 198,")
