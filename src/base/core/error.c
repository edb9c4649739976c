/* Implements error.h. */
#include "base/core/error.h"

#include <stdarg.h>
#include <stdio.h>

stow_status error_set(stow_error *err, stow_status status, const char *format, ...)
{
    if (!err)
        return status;
    va_list args;
    va_start(args, format);
    (void)vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
    err->status = status;
    return status;
}
