/* Prints and writes the fixes that `why` has found. */
#ifndef CLI_OFFLINE_FIXES_OUTPUT_H
#define CLI_OFFLINE_FIXES_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/questions/fixes.h"

void fixes_print(const struct offline *offline, const struct fixes *fixes);
void fixes_write(const struct offline *offline, json_writer *json, const struct fixes *fixes);

#endif
