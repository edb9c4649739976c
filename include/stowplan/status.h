/* How calls into libstowplan report failure. */
#ifndef STOWPLAN_STATUS_H
#define STOWPLAN_STATUS_H

/* The result of a call. Later versions may add statuses, so treat every value other than STOW_OK as
 * a failure. */
typedef enum stow_status {
    STOW_OK = 0,
    STOW_ENOMEM = 1, /* out of memory */
    STOW_EINVAL = 2, /* an argument is malformed */
    STOW_ERANGE = 3, /* an amount overflows, or a documented limit is exceeded */
    STOW_ENOENT = 4, /* no object has the given name */
    STOW_EEXIST = 5, /* an object already has the given name */
    STOW_EBUSY = 6,  /* the object is in use, such as a node that still has tasks */
} stow_status;

/* The details of a failure. A call that fails stores its status and a NUL-terminated message here.
 * A call that succeeds leaves the struct unchanged. */
typedef struct stow_error {
    stow_status status;
    char message[1020];
} stow_error;

#endif
