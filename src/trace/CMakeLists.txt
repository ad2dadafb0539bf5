add_component(trace base ${ZSTD_LIBRARY} ${JSON_C_LIBRARY})
