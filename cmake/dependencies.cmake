# Libraries are linked statically, so that one build runs on a node with nothing installed.
find_package(Threads REQUIRED)
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
find_library(JSON_C_LIBRARY libjson-c.a REQUIRED)
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)
