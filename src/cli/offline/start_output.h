/* Prints when a waiting task will start. */
#ifndef CLI_OFFLINE_START_OUTPUT_H
#define CLI_OFFLINE_START_OUTPUT_H

#include "cli/offline/offline.h"
#include "whatif/questions/start.h"

void start_print(const struct offline *offline, const struct start_answer *start);
void start_write(const struct offline *offline, json_writer *json,
                 const struct start_answer *start);

#endif
