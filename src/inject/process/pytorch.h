/* What PyTorch is doing on the calling thread, told from its exported functions. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>

/* Autograd numbers the nodes that each thread makes. */
struct autograd_id {
    uint64_t thread; /* 0 for no node */
    uint64_t sequence;
};

struct autograd_state {
    struct autograd_id newest;  /* the last node that this thread made */
    struct autograd_id running; /* the node whose backward pass it is in */
    const char *running_type;   /* that node's mangled class, or NULL */
};

/* Looks for PyTorch in the process, until it is found. */
bool pytorch_find(void);

/* All zeros without PyTorch, or in a version whose nodes are not understood. */
struct autograd_state pytorch_autograd_state(void);

/* A name such as "LogBackward0". The caller frees it. */
char *pytorch_node_name(const char *type);

/* Appends "aten::add" for at::_ops::add_Tensor::call. False for a function that is no operator. */
bool pytorch_append_operator(const char *function, struct buffer *name);

/* What stands among `operators` for a torch.autograd.Function, and the name of its node. */
#define PYTORCH_FUNCTION "autograd.Function"

/* Whether one of the operators, each of which ends in a space, makes nodes of that name. */
bool pytorch_makes_node(const char *operators, const char *node);
