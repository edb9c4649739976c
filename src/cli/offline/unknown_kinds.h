/* The parts of an answer that concern proposed kinds which stowplan does not know. */
#ifndef CLI_OFFLINE_UNKNOWN_KINDS_H
#define CLI_OFFLINE_UNKNOWN_KINDS_H

#include "base/output/json.h"
#include "base/output/terminal.h"
#include "whatif/frontend/frontend.h"

/* Returns a clause such as "the kind Widget is not known", or NULL if every kind is known. */
const char *unknown_kinds_clause(const struct frontend *frontend);
/* These two show a row to start from for each kind. They show nothing if every kind is known. */
void unknown_kinds_print(const struct frontend *frontend, const struct terminal *terminal,
                         bool is_wide);
void unknown_kinds_write(const struct frontend *frontend, json_writer *json);

#endif
