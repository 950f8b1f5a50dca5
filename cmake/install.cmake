# What `cmake --install` puts where.
include(GNUInstallDirs)
set(data_dir ${CMAKE_INSTALL_DATADIR})

install(TARGETS benchlua)
# Side by side as in the source tree, since scenarios name their samples by relative paths.
install(DIRECTORY scenarios datasets deploy types DESTINATION ${data_dir}/benchlua USE_SOURCE_PERMISSIONS)
install(FILES README.md LICENSE NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR})
# The manual links to the examples. They are copied, since a wheel cannot hold symbolic links.
install(DIRECTORY docs scenarios datasets deploy DESTINATION ${CMAKE_INSTALL_DOCDIR} USE_SOURCE_PERMISSIONS)

# Installs what `benchlua completion FORMAT` prints. It runs at install time, not with every build.
function(install_printed format name destination)
  # mktemp's file, not one in the build tree: `sudo cmake --install` must leave nothing there.
  list(JOIN ARGN " " filter)
  install(CODE "
    execute_process(COMMAND mktemp OUTPUT_VARIABLE printed OUTPUT_STRIP_TRAILING_WHITESPACE)
    execute_process(COMMAND \"$<TARGET_FILE:benchlua>\" completion ${format} ${filter}
      OUTPUT_FILE \${printed} COMMAND_ERROR_IS_FATAL ANY)
    cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${destination}\" OUTPUT_VARIABLE folder)
    file(INSTALL \${printed} DESTINATION \${folder} RENAME ${name} TYPE FILE)
    file(REMOVE \${printed})")
endfunction()

install_printed(man benchlua.1.gz ${CMAKE_INSTALL_MANDIR}/man1 COMMAND gzip -9n)
install_printed(bash benchlua ${data_dir}/bash-completion/completions)
install_printed(fish benchlua.fish ${data_dir}/fish/vendor_completions.d)
# Debian's zsh reads only the first of these under /usr, and only the second under /usr/local.
install_printed(zsh _benchlua ${data_dir}/zsh/vendor-completions)
install_printed(zsh _benchlua ${data_dir}/zsh/site-functions)
