/* The probe of `nan_trace`, which sends an event only where a NaN or an infinity is born.
 *
 * An instruction may overwrite its own inputs. So the probe stands before it, and runs a copy of it
 * whose result goes to scratch. */
#pragma once

#include "rewrite/plan.h"
#include "rewrite/probe_channel.h"

/* `site` comes from plan_nan_site, and `scratch` leaves its sources alone. */
void nan_emit(struct probe_channel *channel, const struct scratch *scratch, struct site *site,
              const struct sass_insn *insn);
