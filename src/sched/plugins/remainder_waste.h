/* A part of the `pack` score: estimates how much of the remainder of a partly used device will be
 * wasted, given the fractions that tasks request. */
#ifndef SCHED_PLUGINS_REMAINDER_WASTE_H
#define SCHED_PLUGINS_REMAINDER_WASTE_H

#include "sched/plugins/devices.h"

/* Computes the waste for every size of remainder. Both arrays are indexed by thousandths of a
 * device. `requested` has the proportion of all tasks that request each fraction. `waste` receives
 * the remainder's size minus its worth, which can be negative. */
void remainder_waste_compute(const double requested[DEVICE_MILLI], double waste[DEVICE_MILLI]);

#endif
