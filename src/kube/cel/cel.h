/* Device selectors, which are written in the Common Expression Language (CEL). docs/cel.md lists
 * what is supported. An expression is compiled once, and then evaluated for each device. The
 * results are those of cel-go in the environment of dynamic-resource-allocation's cel/compile.go.
 * Where that result is not known for certain, the outcome is CEL_UNSUPPORTED. */
#ifndef KUBE_CEL_CEL_H
#define KUBE_CEL_CEL_H

#include "kube/objects/quantity.h"

enum cel_entry_type {
    CEL_ENTRY_INT,        /* an attribute, in `number` */
    CEL_ENTRY_BOOL,       /* an attribute, in `number` */
    CEL_ENTRY_STRING,     /* an attribute, in `text` */
    CEL_ENTRY_VERSION,    /* an attribute, in `text` */
    CEL_ENTRY_UNMODELLED, /* an attribute of any other type. Reading it is not supported. */
    CEL_ENTRY_CAPACITY,   /* a quantity, in `text`, or else exactly in `amount` */
};

/* An attribute or a capacity of a device. */
struct cel_entry {
    const char *name; /* "domain/name", or just "name" in the driver's domain */
    enum cel_entry_type type;
    int64_t number;
    const char *text;
    millis amount;
};

/* What an expression sees of a device. The strings need not be atoms, and the order is free. */
struct cel_device {
    const char *driver;
    bool allow_multiple_allocations;
    const struct cel_entry *entries;
    size_t entry_count;
};

enum cel_outcome {
    CEL_FALSE,
    CEL_TRUE,
    CEL_ERROR,       /* kube-scheduler fails with "CEL runtime error: " and the message */
    CEL_UNSUPPORTED, /* the answer is "cannot tell", and the message names what is not supported */
};

struct cel_result {
    enum cel_outcome outcome;
    const char *message; /* NULL for true and false. It lasts until the program is used again. */
};

struct cel_program;

/* Returns NULL if the API server would refuse the expression for its size, syntax or types. `err`
 * then says where and why: "1:8: expected a field's name". Valid CEL that is not supported
 * compiles, and is CEL_UNSUPPORTED for the devices on which the evaluation reaches the unsupported
 * part. */
struct cel_program *cel_compile(const char *expression, stow_error *err);
void cel_free(struct cel_program *program);

/* A program holds its own working memory, so only one thread may use it at a time. */
struct cel_result cel_evaluate(struct cel_program *program, const struct cel_device *device);

/* Returns why the API server might refuse an expression that compiled, such as its estimated cost,
 * or NULL if it is certain to accept it. Ask this only for an object that the server has not stored
 * yet. The text lasts as long as the program. */
const char *cel_why_maybe_refused(const struct cel_program *program);

/* Returns whether the expression names device.allowMultipleAllocations. The API server refuses that
 * unless the feature gate DRAConsumableCapacity is on. */
bool cel_needs_consumable_capacity(const struct cel_program *program);

/* Returns whether the value of an attribute or capacity of this name, with or without its domain,
 * can change the result. Devices get the same result if they differ only in values that cannot. */
bool cel_may_read(const struct cel_program *program, const char *name);

#endif
