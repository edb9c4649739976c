/* Handles repeated keys and YAML's merge keys in a map that has just been read. */
#ifndef BASE_PARSE_KEYS_H
#define BASE_PARSE_KEYS_H

#include "base/parse/doc.h"

/* This is the key of a merge entry. Its address tells it apart from the plain text "<<". */
extern const char merge_key[];

/* Returns an entry that has the same key as an earlier one, or NULL. */
const struct doc *keys_find_repeat(const struct doc *map);
/* Removes all but the last of the entries that share a key. */
void keys_keep_last(struct doc *map);
/* Replaces each merge entry by the entries of its maps, in the order that keys_keep_last() needs:
 * the earlier of two maps in a list wins. With `own_keys_win`, the map's own keys win too, as the
 * YAML standard says. Otherwise only those after the merge win, as in go-yaml v2. Returns false if
 * a merge holds anything but maps. */
bool keys_expand_merges(struct doc *map, bool own_keys_win);

#endif
