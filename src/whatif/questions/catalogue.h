/* A catalogue lists a cloud's instance types and their prices. It is read from CSV, or from what
 * `aws ec2 describe-instance-types` and `describe-spot-price-history` print. Several files may add
 * to one catalogue, and their records are joined by the type's name.
 *
 * An instance type has only the cloud's facts. The frontend turns it into a node type, with the
 * labels and the allocatable amounts that its nodes would have. */
#ifndef WHATIF_QUESTIONS_CATALOGUE_H
#define WHATIF_QUESTIONS_CATALOGUE_H

#include "base/parse/field.h"
#include "whatif/questions/simulation.h"

/* Each text is an atom, or NULL if it is not stated. Each number is negative if it is not. */
struct instance_type {
    const char *name;
    const char *architecture; /* as Go names it, such as amd64 */
    const char *category, *family, *generation;
    const char *gpu_model, *gpu_maker; /* in lower case */
    label_list labels;                 /* any further ones; a NULL value if it surely has none */
    int64_t vcpus, memory_mib, gpus, max_pods;
    int64_t allocatable_cpu_milli, allocatable_memory_mib;
    double price, spot_price;
};

/* The records that have been read so far. A zeroed struct is empty. */
struct catalogue {
    VEC(struct instance_type) types;
    struct map rows; /* by name */
};

/* The keys of the lists in the output of the AWS CLI. */
#define CATALOGUE_LISTS "InstanceTypes SpotPriceHistory"

/* Returns whether a file that begins with these bytes has the heading of a catalogue. */
bool catalogue_is_csv(const char *start, size_t length);
stow_status catalogue_read_csv(struct catalogue *catalogue, struct reader *r, const char *text,
                               size_t length);
/* Reads one item of a list in CATALOGUE_LISTS. */
void catalogue_read_item(struct catalogue *catalogue, struct reader *r, const struct doc *item);
void catalogue_free(struct catalogue *catalogue);

/* Returns the price of a node of this type, which is negative if there is none. If a spot price is
 * wanted and missing, the on-demand price stands in, and that is noted as an assumption. */
double instance_type_price(struct simulation *sim, const struct instance_type *type, bool is_spot);

#endif
