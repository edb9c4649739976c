/* What is likely to be wasted of a device that is partly used, given the shares that tasks ask for.
 */
#ifndef SCHED_PLUGINS_REMAINDER_WASTE_H
#define SCHED_PLUGINS_REMAINDER_WASTE_H

#include "sched/plugins/devices.h"

/* Both are indexed by thousandths of a device. `asked` has the part of all tasks that ask for each
 * share. `waste` gets what a remainder of that size is worth less than its size; it can be
 * negative. */
void remainder_waste_compute(const double asked[DEVICE_MILLI], double waste[DEVICE_MILLI]);

#endif
