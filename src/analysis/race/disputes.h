/* Compares the accesses that different clusters made to a crowded cell, once the launch is over. */
#pragma once

#include "analysis/race/causality.h"

bool disputes_exist(const struct replay *replay);

/* Gives conflicts_add each pair whose order does not follow from that of other pairs. */
void disputes_settle(struct replay *replay, struct causality *causality);
