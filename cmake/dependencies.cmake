# Libraries are linked statically, so that one build runs on a node with nothing installed.
find_package(Threads REQUIRED)
find_library(ZSTD_LIBRARY libzstd.a REQUIRED)
find_library(JSON_C_LIBRARY libjson-c.a REQUIRED)
find_library(IBERTY_LIBRARY libiberty.a REQUIRED)

# Headers only: the driver and CUPTI are opened at run time. scripts/setup.sh makes build/cuda.
set(cuda_folders ${PROJECT_SOURCE_DIR}/build/cuda $ENV{CUDA_HOME} /usr/local/cuda)
find_path(CUDA_INCLUDE cuda.h HINTS ${cuda_folders} PATH_SUFFIXES include REQUIRED)
find_path(CUPTI_INCLUDE cupti.h HINTS ${cuda_folders}
          PATH_SUFFIXES include extras/CUPTI/include REQUIRED)
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${CUDA_INCLUDE} ${CUPTI_INCLUDE})
