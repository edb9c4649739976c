/* Repeated keys and YAML's merge keys, in a map that has just been read. */
#ifndef BASE_PARSE_KEYS_H
#define BASE_PARSE_KEYS_H

#include "base/parse/doc.h"

/* The key of an entry that merges. It is told from the text "<<" by its address. */
extern const char merge_key[];

/* An entry whose key an earlier one has, or NULL. */
const struct doc *keys_find_repeat(const struct doc *map);
/* Of the entries with one key, only the last stays. */
void keys_keep_last(struct doc *map);
/* Replaces each merge by the entries of its maps, in the order that keys_keep_last() needs: the
 * earlier of two maps in a list wins. If `own_keys_win`, as the standard has it, so do the map's
 * own keys; otherwise, as in go-yaml v2, only those after the merge. False if it holds other than
 * maps. */
bool keys_expand_merges(struct doc *map, bool own_keys_win);

#endif
