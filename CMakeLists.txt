cmake_minimum_required(VERSION 3.24)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(fxreduce VERSION ${version} LANGUAGES CXX)

option(FXREDUCE_STATIC "Link statically, so that the executable runs on any Linux" ON)
option(FXREDUCE_TESTS "Build the unit tests" OFF)
option(FXREDUCE_FUZZ "Build the readers' libFuzzer target; needs clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The time goes to the compiler under test, so more optimisation would only slow the build.
set(CMAKE_CXX_FLAGS_RELEASE "-O1")
# Parsing the libraries' headers once for each folder, not each file, makes the build far shorter.
option(CMAKE_UNITY_BUILD "Compile each folder as one source" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")

set(ZLIB_USE_STATIC_LIBS ${FXREDUCE_STATIC})
find_package(Boost 1.81 CONFIG REQUIRED)
find_library(STATIC_BOOST libboost_filesystem.a HINTS "${Boost_DIR}/../.." NO_DEFAULT_PATH)
if(FXREDUCE_STATIC AND STATIC_BOOST)
  set(Boost_USE_STATIC_LIBS ON)
endif()
find_package(Boost CONFIG REQUIRED COMPONENTS filesystem)
# Boost.Process was all in its headers until 1.86.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
  find_package(Boost CONFIG REQUIRED COMPONENTS process)
endif()
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(Minizip REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
find_package(Seccomp REQUIRED)
find_package(Threads REQUIRED)
find_package(xxHash REQUIRED)
find_package(YamlCpp REQUIRED)
find_package(ZLIB REQUIRED)

add_compile_options(-Wall -Wextra)
if(FXREDUCE_FUZZ)
  add_compile_options(-g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(FXREDUCE_STATIC)
  add_link_options(-static-libstdc++ -static-libgcc)
endif()

# Each folder is a library. Its include path holds links to itself and to the libraries that it
# names, and nothing else, so an include in the wrong direction fails to compile.
function(fxreduce_library folder)
  string(REPLACE "/" "_" name ${folder})
  set(view "${PROJECT_BINARY_DIR}/include/${name}")
  cmake_path(GET folder PARENT_PATH parent)
  file(MAKE_DIRECTORY "${view}/${parent}")
  file(CREATE_LINK "${PROJECT_SOURCE_DIR}/${folder}" "${view}/${folder}" SYMBOLIC)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC "${view}")
  string(REPLACE "/" "_" below "${ARGN}")
  target_link_libraries(${name} PUBLIC ${below})
endfunction()

fxreduce_library(harness/base
  Boost::headers fmt::fmt-header-only nlohmann_json::nlohmann_json xxHash::xxHash)
fxreduce_library(harness/process harness/base
  $<TARGET_NAME_IF_EXISTS:Boost::process> Boost::filesystem Seccomp::Seccomp Threads::Threads)
fxreduce_library(harness/verdict harness/process)
fxreduce_library(harness/pool harness/verdict)
fxreduce_library(harness/graph harness/base)
fxreduce_library(harness/formats harness/graph Minizip::Minizip ZLIB::ZLIB)
fxreduce_library(harness/config harness/graph YamlCpp::YamlCpp)
fxreduce_library(harness/trial harness/config harness/formats harness/pool)
fxreduce_library(harness/cudagraph harness/trial)
fxreduce_library(harness/case harness/cudagraph)
fxreduce_library(minifier/plan harness/verdict)
fxreduce_library(minifier/share harness/graph harness/verdict)
fxreduce_library(minifier/engine harness/pool)
fxreduce_library(minifier/explain harness/trial)
fxreduce_library(minifier/report minifier/engine minifier/explain minifier/share harness/case)
fxreduce_library(minifier/graph minifier/report)
fxreduce_library(minifier/calls minifier/report)
fxreduce_library(minifier/source minifier/plan minifier/report)
fxreduce_library(minifier/workaround minifier/source)
fxreduce_library(minifier/symptoms minifier/workaround)
fxreduce_library(minifier/steps minifier/graph minifier/calls minifier/symptoms)
fxreduce_library(minifier/batch minifier/steps)
fxreduce_library(cli/workflows minifier/batch)
fxreduce_library(cli/commands cli/workflows)
target_compile_definitions(harness_base PRIVATE FXREDUCE_VERSION="${PROJECT_VERSION}")

# The workers and the shipped configs travel inside the executable.
file(GLOB_RECURSE resources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
  harness/workers/*.py harness/workers/*.json harness/workers/*.cpp harness/workers/*.hpp configs/*.yaml)
list(JOIN resources "," resource_list)
set(helpers "${PROJECT_SOURCE_DIR}/harness/workers/python/fxreduce_worker/repro")
# The libtorch worker is built on the user's machine, which may not have this library.
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)
add_custom_command(OUTPUT embedded.cpp
  COMMAND Python3::Interpreter ${PROJECT_SOURCE_DIR}/cmake/extract_helpers.py helpers.json
          ${helpers}/portable.py ${helpers}/comparison.py ${helpers}/editing.py
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DFILES=${resource_list}
          -DJSON_INCLUDE_DIR=${JSON_INCLUDE_DIR} -DOUTPUT=embedded.cpp -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${resources} cmake/embed.cmake cmake/extract_helpers.py
  VERBATIM)
target_sources(harness_base PRIVATE embedded.cpp)

file(GLOB command_line CONFIGURE_DEPENDS cli/*.cpp)
add_executable(fxreduce ${command_line})
target_include_directories(fxreduce PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(fxreduce PRIVATE cli_commands CLI11::CLI11)
if(FXREDUCE_STATIC AND NOT FXREDUCE_FUZZ)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static)
  set(CMAKE_REQUIRED_LIBRARIES
    Boost::filesystem Minizip::Minizip Seccomp::Seccomp xxHash::xxHash YamlCpp::YamlCpp ZLIB::ZLIB)
  check_cxx_source_compiles("int main() {}" FXREDUCE_HAS_STATIC_LIBRARIES)
  if(FXREDUCE_HAS_STATIC_LIBRARIES)
    target_link_options(fxreduce PRIVATE -static)
  else()
    message(WARNING "A library has no static form, so this build needs a glibc as new as this one.")
  endif()
endif()
# These hold libraries that are slow to compile, and that nothing else in their folders needs.
set_source_files_properties("${PROJECT_BINARY_DIR}/embedded.cpp" harness/process/spawn.cpp
  harness/verdict/target.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

if(SKBUILD)
  install(TARGETS fxreduce DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  # The notices of what is linked in, as NOTICES.md promises.
  set(linked "${SKBUILD_METADATA_DIR}/licenses/linked")
  foreach(package libboost${Boost_VERSION_MAJOR}.${Boost_VERSION_MINOR}-dev libc6-dev libcli11-dev
      libfmt-dev libminizip-dev libseccomp-dev libstdc++6 libxxhash-dev libyaml-cpp-dev
      nlohmann-json3-dev zlib1g-dev)
    file(REAL_PATH /usr/share/doc/${package}/copyright notice)
    install(FILES ${notice} DESTINATION "${linked}" RENAME ${package} OPTIONAL)
  endforeach()
  install(FILES NOTICES.md /usr/share/common-licenses/LGPL-2.1 DESTINATION "${linked}" OPTIONAL)
else()
  include(GNUInstallDirs)
  install(TARGETS fxreduce)
  install(DIRECTORY configs DESTINATION "${CMAKE_INSTALL_DATADIR}/fxreduce")
  install(DIRECTORY docs/ TYPE DOC)
endif()

if(FXREDUCE_TESTS OR FXREDUCE_FUZZ)
  enable_testing()
  add_subdirectory(tests)
endif()
