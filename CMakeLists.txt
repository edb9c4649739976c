cmake_minimum_required(VERSION 3.16)
project(stowplan VERSION 0.1.0 LANGUAGES C)

option(STOW_WERROR "Treat warnings as errors" OFF)
option(STOW_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(STOW_TESTS "Build the tests, which need cmocka" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
# Assertions stay on: they guard the promise that no node is overfilled, and cost nothing measurable.
set(CMAKE_C_FLAGS_RELEASE "-O2 -g")
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Scores must round as kube-scheduler's do, so no fused multiply-add.
add_compile_options(-ffp-contract=off -fno-math-errno -fno-trapping-math
                    -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                    -Wformat=2 -Wstrict-prototypes -Wvla -Wno-missing-field-initializers)
add_compile_definitions(_DEFAULT_SOURCE)
if(STOW_WERROR)
  add_compile_options(-Werror)
endif()
if(STOW_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(PkgConfig REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash)
pkg_check_modules(PARSERS REQUIRED IMPORTED_TARGET yajl yaml-0.1 zlib)
pkg_check_modules(PATTERNS REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(NETWORK REQUIRED IMPORTED_TARGET libcurl>=7.80 libcrypto libmicrohttpd)

# A target for each folder of src/. It sees its own headers and those of the layers that it names,
# and no others, so an include that points the wrong way does not compile.
function(layer name)
  file(GLOB sources CONFIGURE_DEPENDS src/${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/kernels\\.c$")
  add_library(${name} OBJECT ${sources})
  set(view ${CMAKE_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_SOURCE_DIR}/src/${name} ${view}/${name} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${view} include)
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

function(vector_path name lanes)
  add_library(kernels_${name} OBJECT src/engine/kernels.c)
  target_link_libraries(kernels_${name} PRIVATE engine)
  target_compile_definitions(kernels_${name} PRIVATE
    KERNELS=kernels_${name} KERNELS_NAME="${name}" VECTOR_LANES=${lanes})
  target_compile_options(kernels_${name} PRIVATE ${ARGN})
  target_link_libraries(internals PRIVATE kernels_${name})
endfunction()

# The program carries a file, as an array of its bytes.
function(embed target name path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(GENERATE OUTPUT ${name}_text.c CONTENT "const char ${name}[] = {${bytes}0};\n")
  target_sources(${target} PRIVATE ${CMAKE_BINARY_DIR}/${name}_text.c)
endfunction()

layer(base)
layer(engine base)
layer(rules engine)
layer(share engine)
layer(api rules share)
layer(mesos share)
layer(aurora rules share)
target_include_directories(base PRIVATE ${XXHASH_INCLUDE_DIRS})

add_library(internals STATIC)
target_link_libraries(internals PRIVATE base engine rules share api mesos aurora m)
vector_path(portable 2)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  vector_path(avx2 4 -mavx2)
  vector_path(avx512 8 -mavx512f -mavx512dq)
endif()

# The library that others link is one object, in which every name but the stow_ ones is local.
add_custom_command(OUTPUT stowplan.o DEPENDS internals
  COMMAND ${CMAKE_LINKER} -r --whole-archive $<TARGET_FILE:internals> -o stowplan.o
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden stowplan.o)
add_library(libstowplan STATIC stowplan.o)
set_target_properties(libstowplan PROPERTIES OUTPUT_NAME stowplan LINKER_LANGUAGE C)
target_include_directories(libstowplan PUBLIC include)
target_link_libraries(libstowplan PRIVATE m)

layer(util base)
layer(naive rules share mesos aurora util)
layer(doc util PkgConfig::PARSERS)
layer(report doc)
layer(kube doc rules share)
layer(batch kube PkgConfig::PATTERNS)
layer(future doc share)
layer(ask batch future report)
layer(nomad future rules PkgConfig::PATTERNS)
layer(bench ask nomad naive report)
foreach(suite kubernetes nomad mesos aurora scale)
  embed(bench ${suite}_scenario scenarios/${suite}.yaml)
endforeach()
target_compile_definitions(bench PRIVATE STOW_COMPILER="${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}")
layer(net report PkgConfig::NETWORK)
layer(live net batch)
layer(daemon live)
layer(race bench live)
layer(cli race daemon)
embed(cli page_style web/page.css)
embed(cli page_script web/page.js)
target_include_directories(kube PRIVATE ${XXHASH_INCLUDE_DIRS})
target_include_directories(nomad PRIVATE ${XXHASH_INCLUDE_DIRS})

# All but main(), for the tests to link as well.
add_library(program STATIC)
target_link_libraries(program PUBLIC util naive doc report kube batch future ask nomad bench net live daemon race internals)
add_executable(stowplan)
target_link_libraries(stowplan PRIVATE cli program)

add_executable(bare_yajl EXCLUDE_FROM_ALL tools/bare_yajl.c)
target_link_libraries(bare_yajl PRIVATE PkgConfig::PARSERS)
add_executable(bare_client EXCLUDE_FROM_ALL tools/bare_client.c)
target_link_libraries(bare_client PRIVATE PkgConfig::NETWORK)

if(STOW_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
