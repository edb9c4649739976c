#include "cli/options.h"

#include "kube/field.h"
#include "util/nearest.h"

#include <stdio.h>

enum flag_id {
    CLUSTER,
    FILENAME,
    NAMESPACE,
    CONFIG,
    PROFILE,
    IGNORE_KIND,
    CASE,
    REPEAT,
    SAVE_INPUTS,
    OUTPUT,
    NOW,
    STATS,
    HELP,
    FLAG_COUNT
};

static const struct flag {
    char letter;
    const char *name, *value, *help;
} flags[FLAG_COUNT] = {
    [CLUSTER] = {'c', "cluster", "PATH", "the cluster as it is: a file, a folder or -; repeatable"},
    [FILENAME] = {'f', "filename", "PATH", "what you propose, in the same forms; repeatable"},
    [NAMESPACE] = {'n', "namespace", "NAME", "for objects that name none (default: default)"},
    [CONFIG] = {0, "config", "PATH", "a KubeSchedulerConfiguration, or its ConfigMap"},
    [PROFILE] = {0, "profile", "NAME", "the rules to follow: kubernetes"},
    [IGNORE_KIND] = {0, "ignore-kind", "KIND", "a kind in -f that runs no pods; repeatable"},
    [CASE] = {0, "case", "GLOB", "run only the cases whose names match"},
    [REPEAT] = {0, "repeat", "COUNT", "runs of each case, for the median (default: 5)"},
    [SAVE_INPUTS] = {0, "save-inputs", "DIR", "write each case's cluster there, and run nothing"},
    [OUTPUT] = {'o', "output", "FORMAT", "table (default), wide or json"},
    [NOW] = {0, "now", "TIME", "the present (default: when the newest pod was made)"},
    [STATS] = {0, "stats", NULL, "add timings"},
    [HELP] = {'h', "help", NULL, "show this help"},
};

static bool takes(const struct command *command, enum flag_id id)
{
    return id == HELP || text_among(flags[id].name, command->flags);
}

void options_print_flags(const struct command *command)
{
    for (enum flag_id id = 0; id < FLAG_COUNT; id++) {
        const struct flag *flag = &flags[id];
        if (!takes(command, id))
            continue;
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width += printf("--%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", 25 - width, "", flag->help);
    }
}

static stow_status set_output(struct options *out, const char *value, stow_error *err)
{
    static const char *const formats[] = {"table", "wide", "json"};
    for (enum output format = 0; format < COUNT_OF(formats); format++) {
        if (text_is(value, formats[format])) {
            out->output = format;
            return STOW_OK;
        }
    }
    return error_set(err, STOW_EINVAL, "--output \"%s\" is not one of: table, wide, json", value);
}

static stow_status set(struct options *out, enum flag_id id, const char *value, stow_error *err)
{
    char *end;
    switch (id) {
    case CLUSTER:
        must_push(&out->clusters, value);
        break;
    case FILENAME:
        must_push(&out->proposals, value);
        break;
    case IGNORE_KIND:
        must_push(&out->ignored_kinds, value);
        break;
    case NAMESPACE:
        out->namespace = value;
        break;
    case CONFIG:
        out->config = value;
        break;
    case CASE:
        out->case_glob = value;
        break;
    case SAVE_INPUTS:
        out->inputs_folder = value;
        break;
    case PROFILE:
        if (!text_is(value, "kubernetes"))
            return error_set(err, STOW_EINVAL, "--profile \"%s\" is not one of: kubernetes", value);
        break;
    case REPEAT:
        out->repeats = strtol(value, &end, 10);
        if (*end || out->repeats < 1 || out->repeats > 1000)
            return error_set(err, STOW_EINVAL, "--repeat \"%s\" is not a number from 1 to 1000",
                             value);
        break;
    case OUTPUT:
        return set_output(out, value, err);
    case NOW:
        out->has_now = time_parse(value, &out->now);
        if (!out->has_now)
            return error_set(err, STOW_EINVAL,
                             "--now \"%s\" is not a time like 2026-01-31T12:00:00Z", value);
        break;
    default:
        *(id == STATS ? &out->stats : &out->help) = true;
    }
    return STOW_OK;
}

static stow_status fail_as_unknown(const struct command *command, const char *word, stow_error *err)
{
    char typed[64];
    int length = (int)strcspn(word, "="), dashes = (int)strspn(word, "-");
    (void)snprintf(typed, sizeof typed, "%.*s", length - dashes, word + dashes);
    struct nearest nearest = {.typed = typed};
    for (enum flag_id id = 0; id < FLAG_COUNT; id++)
        if (takes(command, id))
            nearest_offer(&nearest, flags[id].name);
    if (nearest.best)
        return error_set(err, STOW_EINVAL, "%s has no flag %.*s; did you mean --%s?", command->name,
                         length, word, nearest.best);
    return error_set(err, STOW_EINVAL, "%s has no flag %.*s; see: stowplan %s --help",
                     command->name, length, word, command->name);
}

/* What follows the flag's name in `word`, or NULL if it is another flag. Unlike getopt_long, this
 * takes no abbreviations: a new flag would break the scripts that used one. */
static const char *after_name(const struct flag *flag, const char *word)
{
    if (word[1] != '-')
        return word[1] == flag->letter ? word + 2 : NULL;
    const char *rest = text_begins(word + 2, flag->name) ? word + 2 + strlen(flag->name) : NULL;
    return rest && (!*rest || *rest == '=') ? rest : NULL;
}

static stow_status take_flag(struct options *out, const struct command *command, char ***words,
                             stow_error *err)
{
    const char *word = **words, *rest = NULL;
    enum flag_id id = 0;
    while (id < FLAG_COUNT && !(takes(command, id) && (rest = after_name(&flags[id], word))))
        id++;
    if (!rest)
        return fail_as_unknown(command, word, err);
    if (!flags[id].value)
        return *rest ? error_set(err, STOW_EINVAL, "--%s takes no value", flags[id].name)
                     : set(out, id, "", err);
    const char *value = *rest ? rest + (*rest == '=') : *++*words;
    if (!value || !*value)
        return error_set(err, STOW_EINVAL, "--%s needs a %s", flags[id].name, flags[id].value);
    return set(out, id, value, err);
}

static stow_status choose_kernels(struct options *out, stow_error *err)
{
    const char *forced = getenv("STOWPLAN_VECTOR");
    out->kernels = kernels_choose(forced && *forced ? forced : NULL);
    if (out->kernels)
        return STOW_OK;
    struct text paths = {0};
    for (size_t i = 0; kernels_available(i); i++)
        text_add(&paths, "%s%s", i ? ", " : "", kernels_available(i)->name);
    error_set(err, STOW_EINVAL, "STOWPLAN_VECTOR is \"%s\"; this processor can run: %s", forced,
              paths.at);
    vec_free(&paths);
    return STOW_EINVAL;
}

stow_status options_parse(struct options *out, const struct command *command, char **words,
                          stow_error *err)
{
    *out = (struct options){.repeats = 5};
    for (bool flags_ended = false; *words; words++) {
        if (flags_ended || **words != '-' || !(*words)[1])
            must_push(&out->arguments, *words);
        else if (text_is(*words, "--"))
            flags_ended = true;
        else
            TRY(take_flag(out, command, &words, err));
    }
    size_t wanted = command->argument != NULL;
    if (!out->help && out->arguments.count > wanted)
        return error_set(err, STOW_EINVAL,
                         "%s does not expect \"%s\"; each file needs its own -c or -f",
                         command->name, out->arguments.at[wanted]);
    if (!out->help && out->arguments.count < wanted)
        return error_set(err, STOW_EINVAL, "%s needs a %s; see: stowplan %s --help", command->name,
                         command->argument, command->name);
    return choose_kernels(out, err);
}

void options_free(struct options *options)
{
    vec_free(&options->arguments);
    vec_free(&options->clusters);
    vec_free(&options->proposals);
    vec_free(&options->ignored_kinds);
}
