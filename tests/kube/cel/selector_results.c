/* Evaluates selectors for peer/test_differential.py. The arguments are the device's driver, and
 * then a type, a name and a value for each entry. Standard input has expressions that each end with
 * a NUL. For each, this prints the outcome, whether it is sure to be accepted and the message, and
 * ends each of them with a NUL. */
#include "kube/cel/cel.h"

#include <stdio.h>

static struct cel_entry read_entry(char **words)
{
    static const char *const types[] = {"int", "bool", "string", "version", "", "value"};
    struct cel_entry entry = {words[1], .text = words[2]};
    while (!text_is(words[0], types[entry.type]))
        entry.type++;
    entry.number = text_is(words[2], "True") ? 1 : strtoll(words[2], NULL, 10);
    return entry;
}

int main(int argc, char **argv)
{
    static const char *const outcomes[] = {"false", "true", "error", "unsupported"};
    struct cel_entry *entries = must_array(argc, struct cel_entry);
    struct cel_device device = {argv[1], .entries = entries};
    for (int i = 2; i + 2 < argc; i += 3)
        entries[device.entry_count++] = read_entry(argv + i);

    char *expression = NULL;
    for (size_t capacity = 0; getdelim(&expression, &capacity, 0, stdin) > 0;) {
        stow_error err;
        struct cel_program *program = cel_compile(expression, &err);
        if (!program) {
            printf("refused%cno%c%s%c", 0, 0, err.message, 0);
            continue;
        }
        struct cel_result result = cel_evaluate(program, &device);
        printf("%s%c%s%c%s%c", outcomes[result.outcome], 0,
               cel_why_maybe_refused(program) ? "maybe" : "yes", 0,
               result.message ? result.message : "", 0);
        cel_free(program);
    }
    free(expression);
    free(entries);
    return 0;
}
