/* Parses and prints resources, and checks the names of roles. stowplan/offers.h gives the syntax.
 * The static parsers return a phrase that says what is wrong with their input, or NULL. */
#include "base/core/error.h"
#include "lib/mesos/resources.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define BLANKS " \t\n\v\f\r"
#define DIGITS "0123456789"

enum {
    MAX_ROLE_DEPTH = 30,
    MAX_ITEMS = 4096, /* in one text, so that their sum cannot overflow */
};

/* Returns what is wrong with a role's name, or NULL. */
static const char *role_name_problem(const char *name)
{
    if (strcmp(name, "*") == 0)
        return NULL;
    if (strpbrk(name, BLANKS "\x7f"))
        return "has white space";
    for (int depth = 1;; depth++) {
        size_t length = strcspn(name, "/");
        if (!length)
            return "is empty, or has an empty part";
        if ((length <= 2 && strspn(name, ".") == length) || (length == 1 && *name == '*'))
            return "has \".\", \"..\" or \"*\" as a part";
        if (*name == '-')
            return "has a part that begins with \"-\"";
        if (depth > MAX_ROLE_DEPTH)
            return "is more than 30 levels deep";
        if (!name[length])
            return NULL;
        name += length + 1;
    }
}

stow_status role_name_check(const char *name, stow_error *err)
{
    const char *problem = role_name_problem(name ? name : "");
    return problem
               ? error_set(err, STOW_EINVAL, "the role \"%.200s\" %s", name ? name : "", problem)
               : STOW_OK;
}

/* Parses a number into thousandths. It avoids strtod(), whose decimal point depends on the
 * locale. */
static const char *parse_scalar(const char *at, int64_t *out)
{
    long double value = 0;
    long exponent = 3;
    size_t digits = 0;
    if (*at == '-')
        return "is negative";
    at += *at == '+';
    for (bool in_fraction = false; strspn(at, DIGITS) || (*at == '.' && !in_fraction); at++) {
        if (*at == '.') {
            in_fraction = true;
            continue;
        }
        value = value * 10 + (*at - '0');
        exponent -= in_fraction;
        digits++;
    }
    if (digits && (*at == 'e' || *at == 'E') && strspn(at + 1 + !!strspn(at + 1, "+-"), DIGITS)) {
        char *end;
        long written = strtol(at + 1, &end, 10);
        exponent += written < -9999 ? -9999 : written > 9999 ? 9999 : written;
        at = end;
    }
    if (!digits || *at)
        return "is not a number, [ranges] or {a set}";
    long double scaled = value == 0     ? 0
                         : exponent < 0 ? value / powl(10, -exponent)
                                        : value * powl(10, exponent);
    if (!(scaled <= MAX_SCALAR))
        return "is more than 10^12";
    *out = llroundl(scaled);
    return value != 0 && !*out ? "is less than the smallest amount, 0.001" : NULL;
}

static bool parse_bound(const char **at, uint64_t *out)
{
    const char *start = *at;
    for (*out = 0; strspn(*at, DIGITS); ++*at)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, **at - '0', out))
            return false;
    return *at > start;
}

static const char *parse_ranges(struct atoms *atoms, const char *at,
                                const struct offer_resource *like,
                                const struct offer_resource **out)
{
    VEC(stow_offer_range) ranges = {0};
    const char *problem = NULL;
    while (!problem && *(at += strspn(at, ","))) {
        stow_offer_range range;
        if (!parse_bound(&at, &range.first) || *at++ != '-' || !parse_bound(&at, &range.last) ||
            (*at && *at != ','))
            problem = "is not ranges like [1-5,9-9], of whole numbers below 2^64";
        else if (range.first > range.last)
            problem = "has a range that ends before it begins";
        else if (!vec_push(&ranges, range))
            atoms->failed = true;
    }
    *out = resource_make_ranges(atoms, like, ranges.at, ranges.count);
    vec_free(&ranges);
    return problem;
}

static int by_text(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static const char *parse_set(struct atoms *atoms, char *at, const struct offer_resource *like,
                             const struct offer_resource **out)
{
    size_t begin = list_begin(atoms);
    char *rest;
    for (char *item = strtok_r(at, ",", &rest); item; item = strtok_r(NULL, ",", &rest)) {
        const char *atom = atom_text(atoms, item);
        if (atom)
            list_add(atoms, atom);
    }
    LIST(char) items = list_end_sorted(atoms, begin, by_text);
    *out = resource_make_items(atoms, like, items);
    for (size_t i = 1; i < list_count(items); i++)
        if (items[i - 1] == items[i])
            return "has a member twice";
    return NULL;
}

static const char *parse_value(struct atoms *atoms, char *value, const struct offer_resource *like,
                               const struct offer_resource **out)
{
    size_t length = 0;
    for (const char *at = value; *at; at++)
        if (!strchr(BLANKS, *at))
            value[length++] = *at;
    value[length] = '\0';
    if (*value != '[' && *value != '{') {
        int64_t scalar = 0;
        const char *problem = parse_scalar(value, &scalar);
        *out = resource_make_scalar(atoms, like, scalar);
        return problem;
    }
    if (strpbrk(value + 1, "[]{}") != value + length - 1 ||
        value[length - 1] != (*value == '[' ? ']' : '}'))
        return "has unbalanced brackets";
    value[length - 1] = '\0';
    return *value == '[' ? parse_ranges(atoms, value + 1, like, out)
                         : parse_set(atoms, value + 1, like, out);
}

static char *trim(char *text)
{
    text += strspn(text, BLANKS);
    for (size_t length = strlen(text); length && strchr(BLANKS, text[length - 1]);)
        text[--length] = '\0';
    return text;
}

/* Removes `suffix` from the end of the text, and returns whether it was there. */
static bool take_suffix(char *text, const char *suffix)
{
    size_t length = strlen(text), size = strlen(suffix);
    if (length < size || strcmp(text + length - size, suffix) != 0)
        return false;
    text[length - size] = '\0';
    return true;
}

/* Parses "name(role){REV}:value". For a value of zero, `*out` is NULL but `like` is still filled
 * in. */
static const char *parse_item(struct cluster *cluster, char *item, struct offer_resource *like,
                              const struct offer_resource **out)
{
    struct atoms *atoms = &cluster->atoms;
    char *colon = strchr(item, ':');
    if (!colon || strchr(colon + 1, ':'))
        return "needs exactly one \":\"";
    *colon = '\0';
    item = trim(item);
    *like = (struct offer_resource){.view.flags =
                                        take_suffix(item, "{REV}") ? STOW_RESOURCE_REVOCABLE : 0};
    char *role = strchr(item, '(');
    if (role && take_suffix(role, ")")) {
        *role++ = '\0';
        if (role_name_problem(role = trim(role)) || strpbrk(role, "()"))
            return "is reserved for an invalid role name";
        like->view.role = strcmp(role, "*") == 0 ? NULL : atom_text(atoms, role);
    }
    if (!*(item = trim(item)) || strpbrk(item, "()[]{}"))
        return *item ? "has unbalanced brackets" : "has no name";
    like->view.name = atom_text(atoms, item);
    stow_status status = cluster_resource(cluster, like->view.name, &like->resource);
    atoms->failed |= status == STOW_ENOMEM;
    return status == STOW_ERANGE ? "exceeds the cluster's limit of 1,024 resource names"
                                 : parse_value(atoms, colon + 1, like, out);
}

/* Adds a parsed item to `sum`. Returns what is wrong with the item, or NULL. */
typedef const char *item_adder(struct atoms *atoms, const struct offer_resource *like,
                               const struct offer_resource *item, void *sum);

static stow_status parse_items(struct cluster *cluster, const char *text, size_t length,
                               const char *what, item_adder *add, void *sum, stow_error *err)
{
    char *copy = malloc(length + 1), *rest;
    if (!copy)
        return STOW_ENOMEM;
    memcpy(copy, text, length);
    copy[length] = '\0';
    stow_status status = STOW_OK;
    size_t count = 0;
    for (char *item = strtok_r(copy, ";", &rest); item && !status;
         item = strtok_r(NULL, ";", &rest)) {
        struct offer_resource like;
        const struct offer_resource *parsed = NULL;
        item += strspn(item, BLANKS);
        size_t size = strlen(item);
        if (!size)
            continue;
        const char *problem = ++count > MAX_ITEMS ? "exceeds the limit of 4,096 items"
                                                  : parse_item(cluster, item, &like, &parsed);
        if (!problem && !cluster->atoms.failed)
            problem = add(&cluster->atoms, &like, parsed, sum);
        if (cluster->atoms.failed)
            status = STOW_ENOMEM;
        else if (problem)
            status = error_set(err, STOW_EINVAL, "%s, at character %td: \"%.*s\" %s", what,
                               item - copy + 1, size < 200 ? (int)size : 200, text + (item - copy),
                               problem);
    }
    free(copy);
    return status;
}

static const char *add_to_resources(struct atoms *atoms, const struct offer_resource *like,
                                    const struct offer_resource *item, void *sum)
{
    (void)like;
    if (item)
        *(resource_set *)sum = resources_add(atoms, *(resource_set *)sum, list_of_one(atoms, item));
    EACH (i, *(resource_set *)sum)
        if ((*(resource_set *)sum)[i]->quantity > MAX_SCALAR)
            return "brings the sum above 10^12";
    return NULL;
}

stow_status resources_parse(struct cluster *cluster, const char *text, const char *what,
                            resource_set *out, stow_error *err)
{
    *out = NULL;
    return text ? parse_items(cluster, text, strlen(text), what, add_to_resources, (void *)out, err)
                : STOW_OK;
}

struct quantities {
    size_t count;
    struct amount at[MAX_RESOURCES];
};

static const char *add_to_quantities(struct atoms *atoms, const struct offer_resource *like,
                                     const struct offer_resource *item, void *sum)
{
    (void)atoms;
    struct quantities *all = sum;
    if (!resource_is_plain(like) || (item && !resource_is_scalar(item)))
        return "must be a plain amount, like cpus:4";
    size_t at = 0;
    while (at < all->count && all->at[at].resource != like->resource)
        at++;
    if (at == all->count)
        all->at[all->count++] = (struct amount){like->resource};
    all->at[at].value += item ? item->quantity : 0;
    return all->at[at].value > MAX_SCALAR ? "brings the sum above 10^12" : NULL;
}

stow_status quantities_parse(struct cluster *cluster, const char *text, size_t length,
                             const char *what, const struct amount **out, stow_error *err)
{
    struct quantities all;
    all.count = 0;
    TRY(parse_items(cluster, text, length, what, add_to_quantities, &all, err));
    *out = amounts_make(&cluster->atoms, all.at, all.count);
    return cluster->atoms.failed ? STOW_ENOMEM : STOW_OK;
}

stow_status minimum_parse(struct cluster *cluster, const char *text, offer_minimum *out,
                          stow_error *err)
{
    struct atoms *atoms = &cluster->atoms;
    *out = NULL;
    bool takes_anything = false;
    for (const char *at = text ? text : "cpus:0.01|mem:32"; at;) {
        const struct amount *alternative;
        size_t length = strcspn(at, "|");
        TRY(quantities_parse(cluster, at, length, "the minimum", &alternative, err));
        takes_anything |= !alternative;
        *out = list_join(atoms, *out, list_of_one(atoms, alternative));
        at = at[length] ? at + length + 1 : NULL;
    }
    *out = takes_anything ? NULL : *out;
    return atoms->failed ? STOW_ENOMEM : STOW_OK;
}

struct writer {
    char *buffer;
    size_t size, length;
};

static void put(struct writer *w, const char *format, ...) PRINTF_LIKE(2, 3);
static void put(struct writer *w, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    bool has_room = w->length < w->size;
    w->length += (size_t)vsnprintf(has_room ? w->buffer + w->length : NULL,
                                   has_room ? w->size - w->length : 0, format, args);
    va_end(args);
}

static void put_value(struct writer *w, const stow_offer_resource *r)
{
    for (int64_t i = 0; r->ranges && i < r->count; i++)
        put(w, "%s%" PRIu64 "-%" PRIu64, i ? "," : "[", r->ranges[i].first, r->ranges[i].last);
    for (int64_t i = 0; r->items && i < r->count; i++)
        put(w, "%s%s", i ? "," : "{", r->items[i]);
    if (r->ranges || r->items) {
        put(w, r->ranges ? "]" : "}");
        return;
    }
    int decimals = 3, fraction = (int)(r->count % 1000);
    for (; decimals && fraction % 10 == 0; decimals--)
        fraction /= 10;
    put(w, "%" PRId64 "%s%.*d", r->count / 1000, decimals ? "." : "", decimals, fraction);
}

size_t stow_offer_format(const stow_offer *offer, char *buffer, size_t size)
{
    struct writer w = {buffer, size};
    if (size)
        *buffer = '\0';
    for (size_t i = 0; i < offer->resource_count; i++) {
        const stow_offer_resource *r = offer->resources[i];
        put(&w, "%s%s", i ? ";" : "", r->name);
        if (r->role)
            put(&w, "(%s)", r->role);
        put(&w, is_revocable(r) ? "{REV}:" : ":");
        put_value(&w, r);
    }
    return w.length;
}

int64_t stow_offer_scalar(const stow_offer *offer, const char *name, bool revocable)
{
    int64_t sum = 0;
    for (size_t i = 0; i < offer->resource_count; i++) {
        const stow_offer_resource *r = offer->resources[i];
        if (!r->ranges && !r->items && is_revocable(r) == revocable && strcmp(r->name, name) == 0)
            sum += r->count;
    }
    return sum;
}
