/* Implements json_value.h by recursive descent. Every byte of a large dump comes through here. Most
 * tokens are short strings with no escapes, so those take one vector comparison and no call. */
#include "base/parse/json_value.h"

#include "base/parse/keys.h"
#include "base/util/must.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A decoded string. It can be read a whole vector at a time, even past its end. */
struct string {
    const char *text;
    size_t length;
};

static __attribute__((cold)) const char *fail(struct json_parser *p, const char *at,
                                              enum json_error error)
{
    p->error = error;
    p->error_at = at;
    return NULL;
}

static __attribute__((cold)) const char *fail_syntax(struct json_parser *p, const char *at,
                                                     const char *cause)
{
    p->cause = cause;
    return fail(p, at, JSON_SYNTAX);
}

ALWAYS_INLINE const char *end_of(struct json_parser *p, struct json_token token)
{
    return token.error ? fail_syntax(p, token.end, token.error) : token.end;
}

ALWAYS_INLINE const char *skip_space(struct json_parser *p, const char *at)
{
    return json_skip_space(at, &p->line);
}

ALWAYS_INLINE const char *skip_string(struct json_parser *p, const char *quote)
{
    const char *at = json_skip_plain_text(quote + 1);
    return __builtin_expect(*at == '"', 1) ? at + 1 : end_of(p, json_scan_string(at));
}

static struct string unescape(struct json_parser *p, const char *text, size_t length)
{
    char *decoded = must(arena_take(p->arena, length + JSON_PADDING));
    length = json_unescape(decoded, text, length);
    memset(decoded + length, 0, JSON_PADDING);
    return (struct string){decoded, length};
}

ALWAYS_INLINE const char *read_string(struct json_parser *p, const char *quote, struct string *out)
{
    const char *text = quote + 1, *at = json_skip_plain_text(text);
    *out = (struct string){text, (size_t)(at - text)};
    if (__builtin_expect(*at == '"', 1))
        return at + 1;
    if ((at = end_of(p, json_scan_string(at))))
        *out = unescape(p, text, (size_t)(at - 1 - text));
    return at;
}

ALWAYS_INLINE const char *copy_string(struct json_parser *p, struct string string)
{
    char *copy = must(arena_take(p->arena, (string.length | (JSON_PADDING - 1)) + 1));
    memcpy(copy, string.text, JSON_PADDING);
    if (string.length > JSON_PADDING) {
        size_t last = string.length - JSON_PADDING;
        for (size_t i = JSON_PADDING; i < last; i += JSON_PADDING)
            memcpy(copy + i, string.text + i, JSON_PADDING);
        memcpy(copy + last, string.text + last, JSON_PADDING);
    }
    copy[string.length] = '\0';
    return copy;
}

ALWAYS_INLINE bool begins_key(struct json_parser *p, const char *at)
{
    return *at == '"' || fail_syntax(p, at, "expected a key in quotes");
}

/* Goes from the end of a key to the start of its value. */
ALWAYS_INLINE const char *skip_colon(struct json_parser *p, const char *at)
{
    if (*at != ':' && *(at = skip_space(p, at)) != ':')
        return fail_syntax(p, at, JSON_EXPECTED_COLON);
    return skip_space(p, at + 1);
}

/* The brackets that would close the maps and lists which are being skipped. */
struct closers {
    char *at;
    size_t count, capacity;
};

static void grow_closers(struct json_parser *p, struct closers *closers)
{
    closers->capacity *= 2;
    closers->at =
        memcpy(must(arena_take(p->arena, closers->capacity)), closers->at, closers->count);
}

/* This does not recurse, since what is skipped may be nested to any depth. */
const char *json_skip_value(struct json_parser *p, const char *at)
{
    char first_closers[DOC_MAX_DEPTH];
    struct closers closers = {first_closers, 0, sizeof first_closers};
    for (char closer = 0;;) {
        bool has_opened = false;
        if (*at == '"') {
            at = skip_string(p, at);
        } else if (*at == '{' || *at == '[') {
            if (p->depth + closers.count >= DOC_MAX_DEPTH && !p->skips_any_depth)
                return fail(p, at, JSON_TOO_DEEP);
            if (closers.count == closers.capacity)
                grow_closers(p, &closers);
            closers.at[closers.count++] = closer;
            closer = *at++ == '{' ? '}' : ']';
            has_opened = true;
        } else {
            at = end_of(p, json_scan_unquoted(at));
        }
        for (; at && closer && *(at = skip_space(p, at)) == closer; at++) {
            closer = closers.at[--closers.count];
            has_opened = false;
        }
        if (!at || !closer)
            return at;
        if (!has_opened) {
            if (*at != ',')
                return fail_syntax(p, at, JSON_EXPECTED_COMMA(closer));
            at = skip_space(p, at + 1);
        }
        if (closer == '}' &&
            !(begins_key(p, at) && (at = skip_string(p, at)) && (at = skip_colon(p, at))))
            return NULL;
    }
}

static const char *read_map(struct json_parser *p, const char *at, struct doc *map,
                            const struct doc_filter *filter);
static const char *read_list(struct json_parser *p, const char *at, struct doc *list,
                             const struct doc_filter *filter);

/* Returns a null with no key, or NULL if there are too many values. */
ALWAYS_INLINE struct doc *new_node(struct json_parser *p, const char *at)
{
    if (++p->values > DOC_MAX_OBJECT_VALUES) {
        fail(p, at, JSON_TOO_MANY_VALUES);
        return NULL;
    }
    struct doc *node = must(arena_take(p->arena, sizeof *node));
    *node = (struct doc){.line = p->line};
    return node;
}

ALWAYS_INLINE const char *read_value(struct json_parser *p, const char *at, struct doc *node,
                                     const struct doc_filter *filter)
{
    struct string string;
    const char *end;
    if (*at == '"') {
        node->type = DOC_TEXT;
        end = read_string(p, at, &string);
    } else if (*at == '{' || *at == '[') {
        if (p->depth == DOC_MAX_DEPTH)
            return fail(p, at, JSON_TOO_DEEP);
        p->depth++;
        end = *at == '{' ? read_map(p, at, node, filter) : read_list(p, at, node, filter);
        p->depth--;
        return end;
    } else {
        node->type = *at == 'n' ? DOC_NULL : *at == 't' || *at == 'f' ? DOC_BOOL : DOC_NUMBER;
        struct json_token token = json_scan_unquoted(at);
        string = (struct string){at, (size_t)(token.end - at)};
        end = end_of(p, token);
    }
    if (end) {
        node->text = copy_string(p, string);
        node->length = (uint32_t)string.length;
    }
    return end;
}

static const char *read_list(struct json_parser *p, const char *at, struct doc *list,
                             const struct doc_filter *filter)
{
    list->type = DOC_LIST;
    if (*(at = skip_space(p, at + 1)) == ']')
        return at + 1;
    for (struct doc **tail = &list->first;; at = skip_space(p, at + 1)) {
        struct doc *item = *tail = new_node(p, at);
        if (!item || !(at = read_value(p, at, item, filter)))
            return NULL;
        tail = &item->next;
        list->length++;
        if (*(at = skip_space(p, at)) != ',')
            return *at == ']' ? at + 1 : fail_syntax(p, at, JSON_EXPECTED_COMMA(']'));
    }
}

/* Hashes a key's length and its first and last eight bytes. The high bits are the good ones. */
ALWAYS_INLINE uint64_t hash_key(struct string key)
{
    uint64_t first, last;
    memcpy(&first, key.text, sizeof first);
    if (key.length < sizeof first)
        return (le64toh(first) & ((UINT64_C(1) << 8 * key.length) - 1)) *
               UINT64_C(0x9E3779B97F4A7C15);
    memcpy(&last, key.text + key.length - sizeof last, sizeof last);
    return (first + (last >> 3) + key.length) * UINT64_C(0x9E3779B97F4A7C15);
}

/* A Bloom filter of the keys in one map. Equal keys set the same two bits, so the map needs a
 * search for repeated keys only if some key found both of its bits set. */
struct seen_keys {
    uint64_t bits;
    bool may_repeat;
};

ALWAYS_INLINE void see_key(struct seen_keys *seen, uint64_t hash)
{
    uint64_t bits = UINT64_C(1) << (hash >> 58) | UINT64_C(1) << (hash >> 52 & 63);
    seen->may_repeat |= (seen->bits & bits) == bits;
    seen->bits |= bits;
}

static const char *resolve_repeats(struct json_parser *p, const char *closer, struct doc *map)
{
    p->repeated = keys_find_repeat(map);
    if (p->repeated && !p->last_key_wins)
        return fail(p, closer, JSON_REPEATED_KEY);
    if (p->repeated)
        keys_keep_last(map);
    return closer + 1;
}

static const char *read_map(struct json_parser *p, const char *at, struct doc *map,
                            const struct doc_filter *filter)
{
    map->type = DOC_MAP;
    if (*(at = skip_space(p, at + 1)) == '}')
        return at + 1;
    bool is_filtered = filter && filter->children;
    struct seen_keys seen = {0};
    for (struct doc **tail = &map->first;; at = skip_space(p, at + 1)) {
        struct string key;
        if (!begins_key(p, at) || !(at = read_string(p, at, &key)))
            return NULL;
        uint64_t hash = hash_key(key);
        const struct doc_filter *child =
            is_filtered ? filter_find_cached(p->cache, filter, key.text, key.length, hash) : NULL;
        enum keeping keeping = is_filtered ? filter_keeps(filter, child) : KEEPS_ALL;
        struct doc *entry = NULL;
        if (keeping != KEEPS_NOTHING) {
            if (!(entry = *tail = new_node(p, at)))
                return NULL;
            entry->key =
                child && child->key_length != ANY_KEY_LENGTH ? child->key : copy_string(p, key);
            entry->key_length = (uint32_t)key.length;
            tail = &entry->next;
            map->length++;
            see_key(&seen, hash);
        }
        if (keeping == KEEPS_KEY) {
            entry->text = "null";
            entry->length = (uint32_t)strlen("null");
        }
        if (!(at = skip_colon(p, at)))
            return NULL;
        if (keeping == KEEPS_ALL)
            at = read_value(p, at, entry, child);
        else
            at = *at == '"' ? skip_string(p, at) : json_skip_value(p, at);
        if (!at)
            return NULL;
        if (*(at = skip_space(p, at)) != ',')
            break;
        if (is_filtered && filter->keeps_rest)
            is_filtered = !filter->keeps_rest(map);
    }
    if (*at != '}')
        return fail_syntax(p, at, JSON_EXPECTED_COMMA('}'));
    return seen.may_repeat ? resolve_repeats(p, at, map) : at + 1;
}

const char *json_read_tree(struct json_parser *p, const char *at)
{
    p->tree = new_node(p, at);
    return p->tree ? read_value(p, at, p->tree, p->filter) : NULL;
}

const char *json_read_key(struct json_parser *p, const char *at)
{
    struct string key = {0};
    at = begins_key(p, at) ? read_string(p, at, &key) : NULL;
    p->key = key.text;
    p->key_length = key.length;
    return at;
}
