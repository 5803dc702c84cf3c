# PoCL makes its kernel library with custom commands, which ccache never sees. They are nearly all
# that is left of a clean build once ccache is warm, so send them through a cache as well.
file(COPY "${CMAKE_CURRENT_LIST_DIR}/cache-bitcode" DESTINATION "${CMAKE_BINARY_DIR}/launcher"
     FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
set_property(GLOBAL PROPERTY RULE_LAUNCH_CUSTOM "\"${CMAKE_BINARY_DIR}/launcher/cache-bitcode\"")
