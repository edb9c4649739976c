/* Compiles each expression once. The engine caches the verdicts, for each distinct device. */
#include "kube/translate/device_selectors.h"

#include "kube/cel/cel.h"
#include "kube/translate/translate.h"

struct compiled_selector {
    struct cel_program *program; /* NULL if it does not compile */
    const char *unsupported;     /* why it does not, or why it failed on some device; or NULL */
};

static struct compiled_selector *compile(struct kube *kube, const char *expression)
{
    struct map_slot *slot = must_slot(&kube->translate->devices.selectors, expression);
    if (slot->pointer)
        return slot->pointer;
    struct compiled_selector *compiled = slot->pointer = must_new(struct compiled_selector);
    stow_error err;
    compiled->program = cel_compile(expression, &err);
    if (!compiled->program)
        compiled->unsupported = atom_format(kube->atoms, "it does not compile: %s", err.message);
    return compiled;
}

static struct cel_result evaluate(struct cel_program *program,
                                  const struct device_description *device)
{
    static const enum cel_entry_type types[] = {
        [DRA_INT] = CEL_ENTRY_INT,
        [DRA_BOOL] = CEL_ENTRY_BOOL,
        [DRA_STRING] = CEL_ENTRY_STRING,
        [DRA_VERSION] = CEL_ENTRY_VERSION,
        [DRA_UNKNOWN_TYPE] = CEL_ENTRY_UNMODELLED,
    };
    struct cel_entry *entries = must_array(
        list_count(device->attributes) + list_count(device->capacities), struct cel_entry);
    size_t count = 0;
    EACH (i, device->attributes) {
        const struct dra_attribute *attribute = device->attributes[i];
        entries[count++] = (struct cel_entry){attribute->name, types[attribute->type],
                                              attribute->number, attribute->text};
    }
    EACH (i, device->capacities) {
        const struct dra_capacity *capacity = device->capacities[i];
        entries[count++] =
            (struct cel_entry){capacity->name, CEL_ENTRY_CAPACITY, .text = capacity->text,
                               .amount = quantity_millis(capacity->value)};
    }
    struct cel_result result = cel_evaluate(
        program, &(struct cel_device){device->driver, device->is_shareable, entries, count});
    free(entries);
    return result;
}

/* A stored expression that does not compile here may be valid for a newer Kubernetes. */
static struct cel_result run(const struct device_selector *test,
                             const struct device_description *device)
{
    struct kube *kube = test->context;
    if (!test->operand)
        return (struct cel_result){device->unmodelled ? CEL_UNSUPPORTED : CEL_TRUE,
                                   device->unmodelled};
    struct compiled_selector *compiled = compile(kube, test->operand);
    if (!compiled->program)
        return (struct cel_result){CEL_UNSUPPORTED, compiled->unsupported};
    struct cel_result result = evaluate(compiled->program, device);
    if (result.outcome == CEL_UNSUPPORTED && !compiled->unsupported)
        compiled->unsupported = atom_text(kube->atoms, result.message);
    return result;
}

static enum selector_verdict judge(const struct device_selector *test, const void *description)
{
    static const enum selector_verdict verdicts[] = {
        [CEL_FALSE] = SELECTOR_FALSE,
        [CEL_TRUE] = SELECTOR_TRUE,
        [CEL_ERROR] = SELECTOR_ERROR,
        [CEL_UNSUPPORTED] = SELECTOR_UNKNOWN,
    };
    const struct device_description *device = description;
    return device->card ? SELECTOR_FALSE : verdicts[run(test, device).outcome];
}

const struct device_selector *device_selector_of(struct kube *kube, const char *expression)
{
    return ATOM(kube->atoms, struct device_selector, expression, judge, kube);
}

const struct device_selector *device_selector_of_modelled(struct kube *kube)
{
    return device_selector_of(kube, NULL);
}

const char *device_selector_explain(const struct device_selector *test,
                                    const struct device_description *device)
{
    const struct kube *kube = test->context;
    return atom_text(kube->atoms, run(test, device).message);
}

const char *device_selector_why_unsupported(const struct device_selector *test)
{
    const struct kube *kube = test->context;
    const struct compiled_selector *compiled =
        test->judge == judge && test->operand
            ? map_get(&kube->translate->devices.selectors, test->operand)
            : NULL;
    return compiled ? compiled->unsupported : NULL;
}

void device_selectors_forget(struct kube *kube)
{
    struct map *selectors = &kube->translate->devices.selectors;
    struct compiled_selector *compiled;
    for (size_t cursor = 0; (compiled = map_next_pointer(selectors, &cursor));) {
        cel_free(compiled->program);
        free(compiled);
    }
    map_free(selectors);
}
