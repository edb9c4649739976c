/* The values of CEL, and the state of the one evaluation that they last for. */
#ifndef KUBE_CEL_VALUE_H
#define KUBE_CEL_VALUE_H

#include "base/util/text.h"

/* The kinds of values and of static types. The letters are those of signatures in functions.h. */
enum cel_kind {
    KIND_NULL = 'n',
    KIND_BOOL = 'b',
    KIND_INT = 'i',
    KIND_UINT = 'u',
    KIND_DOUBLE = 'd',
    KIND_STRING = 's',
    KIND_QUANTITY = 'q',
    KIND_SEMVER = 'v',
    KIND_IP = 'p',
    KIND_CIDR = 'c',
    KIND_TYPE = 't',
    KIND_LIST = '[',
    KIND_MAP = '{',
    KIND_OPTIONAL = '?',
    /* Only values have these kinds. */
    KIND_ERROR = 'e',
    KIND_UNMODELLED = 'x', /* an attribute that must not be read */
    /* Only static types have these. */
    KIND_DEVICE = 'D',
    KIND_ANY = 'a', /* an attribute */
    KIND_DYN = '*',
    KIND_OPEN = '_', /* not inferred yet, like the items of [] */
};

__extension__ typedef __int128 cel_integer __attribute__((aligned(8)));

/* How Go's resource.Quantity holds a number, which some of its methods let show. */
enum cel_quantity_form {
    FORM_WHOLE,  /* an int64 that asInteger() returns */
    FORM_SCALED, /* an int64 with a power of ten, which asInteger() refuses */
    FORM_BIG,    /* a decimal of any length, which asInteger() refuses */
    FORM_UNKNOWN,
};

struct cel_value {
    enum cel_kind kind;
    unsigned form : 2;    /* of a quantity */
    bool is_sum : 1;      /* a quantity that add() or sub() returned */
    bool unordered : 1;   /* a list in the order of a Go map, which is random */
    bool has_default : 1; /* a map in which a missing key selects an empty map */
    union {
        cel_integer number; /* a bool, an int, a uint, or a quantity in billionths */
        double real;
        struct { /* a string, a version, an address, a type or an error, with a NUL after it */
            const char *text;
            size_t length;
        };
        struct { /* a list, an optional of 0 or 1 item, or a map of `count` keys and values */
            const struct cel_value *items;
            size_t count;
        };
    };
};

/* The limit that Kubernetes puts on both the estimated and the actual cost. */
#define CEL_MAX_COST 1e6

struct cel_run {
    struct arena arena;
    double cost;             /* at least what upstream counts, and a bound on our time and memory */
    const char *unsupported; /* Once this is set, no value means anything. */
    const char *pattern;     /* the last regular expression whose compiling was charged for */
    bool quantity_widened;   /* A comparison may have changed a quantity's form to FORM_BIG. */
};

static inline struct cel_value cel_number(enum cel_kind kind, cel_integer number)
{
    return (struct cel_value){kind, .number = number};
}

static inline struct cel_value cel_bool(bool truth)
{
    return cel_number(KIND_BOOL, truth);
}

static inline struct cel_value cel_double(double real)
{
    return (struct cel_value){KIND_DOUBLE, .real = real};
}

static inline struct cel_value cel_text(enum cel_kind kind, const char *text)
{
    return (struct cel_value){kind, .text = text, .length = strlen(text)};
}

static inline struct cel_value cel_items(enum cel_kind kind, const struct cel_value *items,
                                         size_t count)
{
    return (struct cel_value){kind, .items = items, .count = count};
}

static inline struct cel_value cel_error(const char *message)
{
    return cel_text(KIND_ERROR, message);
}

static inline struct cel_value cel_no_overload(void)
{
    return cel_error("no such overload");
}

static inline bool cel_is(struct cel_value value, bool truth)
{
    return value.kind == KIND_BOOL && value.number == truth;
}

/* Returns whether Kubernetes adds this kind to CEL. Such a type can be null, and == with a value of
 * another kind is an error. */
static inline bool cel_kind_is_added(enum cel_kind kind)
{
    return kind == KIND_QUANTITY || kind == KIND_SEMVER || kind == KIND_IP || kind == KIND_CIDR;
}

/* Ends the evaluation as "cannot tell". `what` is the subject of "is not supported". */
struct cel_value cel_unsupported(struct cel_run *run, const char *what);
/* Adds to the cost. Returns false if the evaluation has ended, for that or another reason. */
bool cel_charge(struct cel_run *run, double cost);

struct cel_value *cel_new_items(struct cel_run *run, size_t count);
struct cel_value cel_substring(struct cel_run *run, const char *text, size_t length);
struct cel_value cel_some(struct cel_run *run, struct cel_value value);
/* Returns the name that CEL gives the type of a value. */
const char *cel_kind_name(enum cel_kind kind);

#endif
