/* The host events of the blocks that PyTorch's caching allocator hands out. */
#pragma once

/* Looks for that allocator in the process, until it is found. Its first block follows an allocation
   from the driver, so that is the time to ask. */
void pytorch_pool_follow(void);
