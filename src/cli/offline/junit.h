/* Writes -o junit: the XML of test results that CI systems read. */
#ifndef CLI_OFFLINE_JUNIT_H
#define CLI_OFFLINE_JUNIT_H

#include "cli/offline/report.h"

void junit_write(const struct offline *offline, const struct report *report);

#endif
