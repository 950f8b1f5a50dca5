find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET
  jansson libpcre2-8 libutf8proc zlib libzstd libxxhash yaml-0.1 liburiparser)
# Not linked; see src/base/library.h.
pkg_check_modules(ON_DEMAND REQUIRED libcurl libmicrohttpd libssl)
set(CMAKE_BUILD_RPATH ${ON_DEMAND_LIBRARY_DIRS})
list(REMOVE_ITEM CMAKE_BUILD_RPATH ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES})
pkg_check_modules(LUAJIT REQUIRED luajit)
find_library(EV_LIBRARY ev REQUIRED)
# Debian 12 has llhttp as source only.
find_path(LLHTTP_SOURCE_DIR llhttp.c PATHS /usr/share/llhttp REQUIRED)
find_path(LLHTTP_INCLUDE_DIR llhttp.h PATHS /usr/share/include/llhttp REQUIRED)
# Static, so that the embedded bytecode always meets the LuaJIT that compiled it.
find_library(LUAJIT_ARCHIVE libluajit-5.1.a HINTS ${LUAJIT_LIBRARY_DIRS} REQUIRED)
find_library(CJSON_ARCHIVE liblua5.1-cjson.a REQUIRED)
find_library(LYAML_ARCHIVE liblua5.1-yaml.a REQUIRED)
find_library(WSLAY_LIBRARY wslay REQUIRED)
find_path(WSLAY_INCLUDE_DIR wslay/wslay.h REQUIRED)
find_path(STB_INCLUDE_DIR stb_image_write.h PATH_SUFFIXES stb REQUIRED)
find_program(LUAJIT_PROGRAM luajit REQUIRED)
find_file(ARGPARSE_SOURCE argparse.lua PATHS /usr/share/lua/5.1 /usr/local/share/lua/5.1 REQUIRED)
find_file(CHART_SOURCE chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)

add_library(llhttp STATIC ${LLHTTP_SOURCE_DIR}/llhttp.c ${LLHTTP_SOURCE_DIR}/api.c ${LLHTTP_SOURCE_DIR}/http.c)
target_include_directories(llhttp SYSTEM PUBLIC ${LLHTTP_INCLUDE_DIR})
target_compile_options(llhttp PRIVATE -Wno-unused-parameter)

add_library(dependencies INTERFACE)
target_include_directories(dependencies SYSTEM INTERFACE ${ON_DEMAND_INCLUDE_DIRS} ${LUAJIT_INCLUDE_DIRS} ${WSLAY_INCLUDE_DIR} ${STB_INCLUDE_DIR})
target_link_libraries(dependencies INTERFACE
  ${LYAML_ARCHIVE} PkgConfig::LIBS ${EV_LIBRARY} llhttp ${WSLAY_LIBRARY} ${CJSON_ARCHIVE} ${LUAJIT_ARCHIVE} Threads::Threads m ${CMAKE_DL_LIBS})
