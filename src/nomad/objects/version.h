/* The operators `version` and `semver`. */
#ifndef NOMAD_OBJECTS_VERSION_H
#define NOMAD_OBJECTS_VERSION_H

#include <stdbool.h>

/* Whether `wanted`, such as ">= 1.2, < 2", is well formed. */
bool version_range_is_valid(const char *wanted, bool is_semver);
/* False also if either is malformed. */
bool version_meets(const char *version, const char *wanted, bool is_semver);

#endif
