/* How traces spell things. Each list ends with NULL. */
#pragma once

/* What older traces call `mem_addr_trace`. */
#define OLD_ADDRESS_TYPE "mem_trace"

/* By enum cluster_source. */
extern const char *const cluster_source_names[];

/* By enum cluster_attribution, from CLUSTER_SUPPORTED on. */
extern const char *const cluster_attribution_names[];
