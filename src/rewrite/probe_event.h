/* The probe that sends a site's event. */
#pragma once

#include "rewrite/planner.h"
#include "rewrite/probe_channel.h"

/* Ahead of the site's first instruction: claims the event's room and sends what is known. */
void event_emit_before(struct probe_channel *channel, const struct scratch *scratch,
                       const struct site *site);

/* Behind it, if the site has_after: fills in what it wrote, once `waits` are over. */
void event_emit_after(struct probe_channel *channel, const struct scratch *scratch,
                      const struct site *site, unsigned waits);

/* The same two halves, within a probe that has already borrowed its scratch. */
void event_send_before(struct probe_channel *channel, const struct scratch *scratch,
                       const struct site *site);
void event_send_after(struct probe_channel *channel, const struct scratch *scratch,
                      const struct site *site);
