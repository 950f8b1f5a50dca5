# `cpack` in the build folder makes a .deb and a tarball.
set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The benchlua maintainers")
set(CPACK_PACKAGE_DESCRIPTION "\
Measures time to first token, time between tokens, throughput and goodput
of LLM servers under workloads written in Lua. Every run also measures the
client itself, and says when the client has distorted the figures.")
set(CPACK_PACKAGE_FILE_NAME benchlua-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded when a run needs them, so the line above does not find them.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.85.0), libmicrohttpd12, libssl3")
# For HTTPS targets and for downloads from huggingface.co.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
install(FILES NOTICE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

include(CPack)
