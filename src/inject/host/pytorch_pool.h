/* The host events of the blocks that PyTorch's caching allocator hands out. */
#pragma once

/* Looks for that allocator in the process, until it is found. Call it at start-up, and when the
   driver allocates, since PyTorch may be loaded later. */
void pytorch_pool_follow(void);
