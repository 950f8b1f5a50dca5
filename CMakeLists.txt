cmake_minimum_required(VERSION 3.20)
project(benchlua VERSION 1.1.0 DESCRIPTION "Load generator for LLM servers" LANGUAGES C)

set(SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")
option(BUILD_TESTING "Build the test programs (target: test-programs)" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -g)
if(SANITIZE)
  add_compile_options(-fsanitize=${SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SANITIZE})
endif()

include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

# An object library, since Lua reaches most symbols by name and a linker would drop them.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/*.c)
list(REMOVE_ITEM core_sources ${PROJECT_SOURCE_DIR}/src/app/main.c)
add_library(core OBJECT ${core_sources} ${embedded_source})
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC dependencies)
# See src/base/priority.c.
target_link_options(core PUBLIC LINKER:--wrap=system,--wrap=popen)
set_source_files_properties(src/base/system.c PROPERTIES
  COMPILE_DEFINITIONS BENCHLUA_VERSION="${PROJECT_VERSION}")

add_executable(benchlua src/app/main.c)
target_link_libraries(benchlua PRIVATE core)
set_target_properties(benchlua PROPERTIES ENABLE_EXPORTS ON)

include(cmake/install.cmake)
include(cmake/package.cmake)

if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
