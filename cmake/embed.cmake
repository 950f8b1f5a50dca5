# Packs lua/, the FFI declarations of src/ and two libraries into `embedded_source`.
file(GLOB_RECURSE lua_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/lua/*)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.h)
set(embedded_source ${PROJECT_BINARY_DIR}/embedded.c)
add_custom_command(
  OUTPUT ${embedded_source}
  BYPRODUCTS ${PROJECT_BINARY_DIR}/embedded.bin
  COMMAND ${LUAJIT_PROGRAM} ${PROJECT_SOURCE_DIR}/cmake/embed.lua
    ${PROJECT_BINARY_DIR}/embedded ${PROJECT_SOURCE_DIR}/ ${ARGPARSE_SOURCE} ${CHART_SOURCE}
    ${lua_files} ${headers}
  DEPENDS cmake/embed.lua ${ARGPARSE_SOURCE} ${CHART_SOURCE} ${lua_files} ${headers}
  COMMENT "Embedding Lua"
  VERBATIM)
