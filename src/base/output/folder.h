/* Writes files into a folder that may not exist yet. */
#ifndef BASE_OUTPUT_FOLDER_H
#define BASE_OUTPUT_FOLDER_H

#include "base/util/text.h"

#include <stdio.h>

/* Creates the folder and its parents. */
stow_status folder_create(const char *folder, stow_error *err);
/* Saves a file, and creates the folder if need be. Spaces and slashes in `name` become dashes. An
 * existing file is replaced whole or not at all, and keeps its mode. */
stow_status folder_save(const char *folder, const char *name, const struct text *content,
                        stow_error *err);
/* Does the same with what `write` writes. */
stow_status folder_save_written(const char *folder, const char *name,
                                void (*write)(const void *subject, FILE *file), const void *subject,
                                stow_error *err);

#endif
