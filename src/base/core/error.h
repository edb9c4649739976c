/* Helpers for reporting a failure in the caller's stow_error, and two general macros. */
#ifndef BASE_CORE_ERROR_H
#define BASE_CORE_ERROR_H

#include <stowplan/status.h>

#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns early with the status of a call that fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        stow_status tried_ = (call);                                                               \
        if (tried_ != STOW_OK)                                                                     \
            return tried_;                                                                         \
    } while (0)

/* Writes the message into `err`, which may be NULL, and returns `status`. */
stow_status error_set(stow_error *err, stow_status status, const char *format, ...)
    PRINTF_LIKE(3, 4);

#endif
