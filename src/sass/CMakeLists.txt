add_component(sass base)
target_compile_options(sass PRIVATE $<$<CONFIG:RelWithDebInfo>:-O3>)

# Vectorising moves each word from two registers into one by way of the stack, which stalls.
# A jump table for the kinds of operand is mispredicted more often than a chain of tests.
set_source_files_properties(decode.c PROPERTIES COMPILE_OPTIONS "-fno-tree-slp-vectorize;-fno-jump-tables")
