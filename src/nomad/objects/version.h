/* The constraint operators `version` and `semver`. */
#ifndef NOMAD_OBJECTS_VERSION_H
#define NOMAD_OBJECTS_VERSION_H

#include <stdbool.h>

/* Returns whether a range such as ">= 1.2, < 2" is well formed. */
bool version_range_is_valid(const char *wanted, bool is_semver);
/* Returns whether the version is in the range `wanted`. It is false if either is malformed. */
bool version_meets(const char *version, const char *wanted, bool is_semver);

#endif
