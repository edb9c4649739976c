/* How calls into libstowplan report failure. */
#ifndef STOWPLAN_STATUS_H
#define STOWPLAN_STATUS_H

/* Later versions may add statuses: take any but STOW_OK as a failure. */
typedef enum stow_status {
    STOW_OK = 0,
    STOW_ENOMEM = 1, /* out of memory */
    STOW_EINVAL = 2, /* a malformed argument */
    STOW_ERANGE = 3, /* an amount overflows, or a stated limit is passed */
    STOW_ENOENT = 4, /* nothing has that name */
    STOW_EEXIST = 5, /* the name is taken */
    STOW_EBUSY = 6,  /* it is in use, as a node with tasks or an allocator in a cycle is */
} stow_status;

/* Filled in by a call that fails, and left alone by one that succeeds. */
typedef struct stow_error {
    stow_status status;
    char message[1020];
} stow_error;

#endif
