/* Jobs in HCL and binary snapshots, which the user's own `nomad` turns into JSON. */
#ifndef NOMAD_OBJECTS_CONVERT_H
#define NOMAD_OBJECTS_CONVERT_H

#include "base/parse/doc.h"

/* Whether a file that begins so is one of the two. */
bool convert_is_needed(const char *start, size_t length);

/* Runs `nomad` from the PATH, with no shell, and gives what it prints to the sink. Neither command
 * reaches a server. If there is no `nomad`, the error has the command to run elsewhere. */
stow_status convert_and_read(const struct doc_sink *sink, const char *file, const char *text,
                             size_t length);

#endif
