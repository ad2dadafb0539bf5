/* The sink between the collector and one launch's output. It tells the watchdog what it sees, folds
   unchanged loops for `deadlock_detection`, and holds events back for `flight_recorder`. */
#pragma once

#include "inject/hang/watchdog.h"

/* Takes over `output`, and discards it if memory runs out; the result is then NULL. */
struct event_sink *hang_monitor_new(struct watchdog *watchdog, struct output *output);

/* `sink` is a monitor. */
struct running_launch *hang_monitor_launch(struct event_sink *sink);
