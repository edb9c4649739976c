/* Reads HCL job files and binary snapshots, by running the user's own `nomad` to convert them to
 * JSON. */
#ifndef NOMAD_OBJECTS_CONVERT_H
#define NOMAD_OBJECTS_CONVERT_H

#include "base/parse/doc.h"

/* Follows the name of a converted file, whose lines are not those of the original. */
#define CONVERTED_SUFFIX " (as JSON)"

/* Returns whether a file that begins with these bytes is an HCL job or a snapshot. */
bool convert_is_needed(const char *start, size_t length);

/* Runs `nomad` from the PATH, with no shell, and passes its output to the sink. Neither conversion
 * contacts a server. If `nomad` is not installed, the error shows the command to run elsewhere. */
stow_status convert_and_read(const struct doc_sink *sink, const char *file, const char *text,
                             size_t length);

#endif
