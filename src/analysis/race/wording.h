/* Turns the conflicts into findings, which say what is missing. */
#pragma once

#include "analysis/findings.h"
#include "analysis/race/replay.h"

void conflicts_report(const struct replay *replay, struct findings *findings);
