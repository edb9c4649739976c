/* Parses a command's flags and arguments into struct options. */
#include "cli/options/options.h"

#include "base/util/suggestion.h"
#include "base/util/timestamp.h"
#include "cli/options/flags.h"

#include <math.h>
#include <stdio.h>

static const struct options defaults = {.now = NO_TIME,
                                        .reserve_after = UNSET,
                                        .gang_seconds = 60,
                                        .max_nodes = -1,
                                        .max_moves = -1,
                                        .at_least = -1,
                                        .leader_elect = true,
                                        .lease_namespace = "kube-system",
                                        .lease_seconds = 15,
                                        .renew_seconds = 10,
                                        .retry_seconds = 2};

/* Returns the format that `name` names, which must be among OUTPUT_NAMES. */
static enum output output_named(const char *name)
{
    enum output output = 0;
    for (const char *at = OUTPUT_NAMES; strcspn(at, " ") != strlen(name) || !text_begins(at, name);
         output++)
        at += strcspn(at, " ") + 1;
    return output;
}

static bool read_count(const char *value, long min, long max, long *out)
{
    char *end;
    *out = strtol(value, &end, 10);
    return !*end && *out >= min && *out <= max;
}

static bool read_wait(const char *value, int64_t *out)
{
    double seconds;
    bool is_duration = duration_parse(value, &seconds);
    *out = is_duration ? (int64_t)ceil(seconds) : NEVER;
    return is_duration || text_is(value, "off");
}

/* Stores the value. If it is malformed, returns a description of what was expected, and otherwise
 * NULL. */
static const char *read_value(const struct flag *flag, const char *value, void *into)
{
    switch (flag->reading) {
    case AS_TEXTS:
    case AS_CHOICES:
        must_push((struct words *)into, value);
        return NULL;
    case AS_SWITCH:
        *(bool *)into = text_is(value, "true");
        return text_is_one_of(value, "true false") ? NULL : "true or false";
    case AS_COUNT:
        return read_count(value, 1, 1000, into) ? NULL : "a number from 1 to 1000";
    case AS_LARGE_COUNT:
        return read_count(value, 1, 100000, into) ? NULL : "a number from 1 to 100000";
    case AS_LARGE_COUNT_OR_ZERO:
        return read_count(value, 0, 100000, into) ? NULL : "a number from 0 to 100000";
    case AS_SECONDS:
        return duration_parse(value, into) && *(double *)into >= 0.01 && *(double *)into <= 3600
                   ? NULL
                   : "a duration like 15s, from 10ms to 1h";
    case AS_DURATION_OR_OFF:
        return read_wait(value, into) ? NULL : "a duration like 60s, or off";
    case AS_TIME:
        return time_parse(value, into) ? NULL : "a time like 2026-01-31T12:00:00Z";
    case AS_OUTPUT:
        *(enum output *)into = output_named(value);
        return NULL;
    default:
        *(const char **)into = value;
        return NULL;
    }
}

static stow_status fail_as_unknown(const struct command *command, const char *word, stow_error *err)
{
    char typed[64];
    int length = (int)strcspn(word, "="), dashes = (int)strspn(word, "-");
    (void)snprintf(typed, sizeof typed, "%.*s", length - dashes, word + dashes);
    struct suggestion suggestion = {.typed = typed};
    EACH_FLAG (flag, command)
        suggestion_consider(&suggestion, flag->name);
    if (suggestion.best)
        return error_set(err, STOW_EINVAL, "%s has no flag %.*s; did you mean --%s?", command->name,
                         length, word, suggestion.best);
    return error_set(err, STOW_EINVAL, "%s has no flag %.*s; see: stowplan %s --help",
                     command->name, length, word, command->name);
}

static stow_status fail_as_no_choice(const struct flag *flag, const char *value, stow_error *err)
{
    struct text choices = {0};
    for (const char *at = flag->choices; *at; at++)
        text_add(&choices, "%s%c", *at == ' ' ? "," : "", *at);
    error_set(err, STOW_EINVAL, "--%s \"%s\" is not one of: %s", flag->name, value, choices.at);
    vec_free(&choices);
    return STOW_EINVAL;
}

/* Returns what follows the flag's name in `word`, or NULL if the word is another flag. Unlike
 * getopt_long(), this takes no abbreviations, because a new flag would break the scripts that used
 * one. */
static const char *after_name(const struct flag *flag, const char *word)
{
    if (word[1] != '-')
        return word[1] == flag->letter ? word + 2 : NULL;
    const char *rest = text_begins(word + 2, flag->name) ? word + 2 + strlen(flag->name) : NULL;
    return rest && (!*rest || *rest == '=') ? rest : NULL;
}

struct given {
    const struct flag *at[MAX_FLAGS];
    size_t count;
};

/* Refuses a flag that is given twice, since the second value would silently replace the first. */
static stow_status note_once(struct given *given, const struct flag *flag, stow_error *err)
{
    EACH_IN (i, given)
        if (given->at[i] == flag)
            return error_set(err, STOW_EINVAL, "--%s is given twice, and takes one %s", flag->name,
                             flag->value);
    given->at[given->count++] = flag;
    return STOW_OK;
}

static stow_status take_flag(struct options *out, const struct command *command, char ***words,
                             struct given *given, stow_error *err)
{
    const char *word = **words, *rest = NULL;
    const struct flag *flag = NULL;
    while (!rest && (flag = flag_next(command, flag)))
        rest = after_name(flag, word);
    if (!rest)
        return fail_as_unknown(command, word, err);
    const char *value = *rest ? rest + (*rest == '=') : flag->value ? *++*words : "true";
    if (flag->value && (!value || !*value))
        return error_set(err, STOW_EINVAL, "--%s needs a %s", flag->name, flag->value);
    if (flag->value && !flag_repeats(flag))
        TRY(note_once(given, flag, err));
    if (flag->choices && flag->reading != AS_TEXTS && !text_is_one_of(value, flag->choices))
        return fail_as_no_choice(flag, value, err);
    const char *wanted = read_value(flag, value, (char *)out + flag->offset);
    return wanted ? error_set(err, STOW_EINVAL, "--%s \"%s\" is not %s", flag->name, value, wanted)
                  : STOW_OK;
}

const char *options_vector_path(void)
{
    const char *forced = getenv("STOWPLAN_VECTOR");
    return forced && *forced ? forced : NULL;
}

static stow_status choose_kernels(struct options *out, stow_error *err)
{
    const char *forced = options_vector_path();
    out->kernels = kernels_choose(forced);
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
    *out = defaults;
    out->command_name = command->name;
    struct given given = {0};
    for (bool flags_ended = false; *words; words++) {
        if (flags_ended || **words != '-' || !(*words)[1])
            must_push(&out->arguments, *words);
        else if (text_is(*words, "--"))
            flags_ended = true;
        else
            TRY(take_flag(out, command, &words, &given, err));
    }
    size_t wanted = command->argument != NULL;
    if (!out->help && out->arguments.count > wanted &&
        !text_ends(wanted ? command->argument : "", "...]"))
        return error_set(
            err, STOW_EINVAL, "%s does not expect \"%s\"%s", command->name,
            out->arguments.at[wanted],
            text_is_one_of(out->arguments.at[wanted], "true false") ? "; join it to its flag with ="
            : text_is_one_of("cluster", command->flags) ? "; each file needs its own -c or -f"
                                                        : "");
    if (!out->help && out->arguments.count < wanted && *command->argument != '[')
        return error_set(err, STOW_EINVAL, "%s needs a %s; see: stowplan %s --help", command->name,
                         command->argument, command->name);
    return choose_kernels(out, err);
}

int64_t options_half_life(const struct options *options)
{
    return options->half_life == NEVER ? 0 : options->half_life;
}

struct config_request options_config(const struct options *options)
{
    return (struct config_request){options->config, options->profile, options->reserve_after};
}

void options_free(struct options *options)
{
    vec_free(&options->arguments);
    vec_free(&options->clusters);
    vec_free(&options->proposals);
    vec_free(&options->ignored_kinds);
    vec_free(&options->kind_files);
    vec_free(&options->scheduler_names);
    vec_free(&options->assumed);
    vec_free(&options->only);
    vec_free(&options->like);
    vec_free(&options->node_files);
    vec_free(&options->policies);
    vec_free(&options->orders);
}
