/* stowplan: finds the command, runs it, and reports bad input. */
#include "cli/options.h"
#include "kube/kinds.h"
#include "nomad/load.h"
#include "report/terminal.h"
#include "util/nearest.h"

#include <errno.h>
#include <stowplan/stowplan.h>

static const struct command *const commands[] = {
    &place_command, &why_command,    &top_command,      &drain_command,
    &lose_command,  &size_command,   &headroom_command, &snapshot_command,
    &run_command,   &replay_command, &bench_command};

static const char how_to_dump[] =
    "Save the cluster with \"stowplan snapshot > cluster.json\", or with:\n"
    "  kubectl get -A -o json > cluster.json \\\n"
    "    " KUBE_DUMP_KINDS "\n"
    "For Nomad: " NOMAD_HOW_TO_SAVE "\n";

static const char exit_statuses[] =
    "Exit status: 0 yes, 1 no, 2 bad input or usage, 3 cannot tell.\n";

static void print_help(FILE *file)
{
    (void)fprintf(file, "stowplan decides which node runs each task, for Kubernetes and Nomad.\n\n"
                        "Usage: stowplan COMMAND [FLAGS]\n\nCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        (void)fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    (void)fprintf(file,
                  "\n%s\nExamples:\n"
                  "  stowplan place -c cluster.json\n"
                  "  stowplan place -c cluster.json -f deployment.yaml\n"
                  "  stowplan why -c cluster.json shop/cart-0\n"
                  "  stowplan lose -c cluster.json --each zone -o html > report.html\n\n"
                  "%sFor a command's flags: stowplan COMMAND --help. Also: stowplan --version.\n",
                  how_to_dump, exit_statuses);
}

static void print_command_help(const struct command *command)
{
    printf("Usage: stowplan %s [FLAGS]%s%s\n\n%s\nFlags:\n", command->name,
           command->argument ? " " : "", command->argument ? command->argument : "",
           command->about);
    options_print_flags(command);
    printf("\nExamples:\n%s\n", command->examples);
    if (text_among("cluster", command->flags))
        printf("%s\n", how_to_dump);
    printf("%s", text_among("output", command->flags) && command != &replay_command
                     ? exit_statuses
                     : "Exit status: 0, or 2 for a failure.\n");
}

static int dispatch(const struct command *command, char **words, stow_error *err)
{
    struct options options;
    int status = options_parse(&options, command, words, err) == STOW_OK ? 0 : EXIT_BAD_INPUT;
    if (!status && options.help)
        print_command_help(command);
    else if (!status)
        status = command->run(&options, err);
    options_free(&options);
    return status;
}

static int run(char **words, stow_error *err)
{
    if (text_among(words[0], "--version version")) {
        const char *forced = getenv("STOWPLAN_VECTOR");
        const struct kernels *kernels = kernels_choose(forced && *forced ? forced : NULL);
        printf("stowplan %s (%s)\n", STOW_VERSION, kernels ? kernels->name : "no such vector path");
        return 0;
    }
    bool wants_help = text_among(words[0], "help --help -h");
    const char *name = words[wants_help];
    if (!name) {
        print_help(stdout);
        return 0;
    }
    struct nearest nearest = {.typed = name};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_is(name, commands[i]->name))
            return dispatch(commands[i], wants_help ? (char *[]){"--help", NULL} : words + 1, err);
        nearest_offer(&nearest, commands[i]->name);
    }
    if (nearest.best && *name != '-')
        error_set(err, STOW_EINVAL, "there is no command %s; did you mean %s?", name, nearest.best);
    else
        error_set(err, STOW_EINVAL,
                  "%s is not a command, and one must come first; see: stowplan --help", name);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        print_help(stderr);
        return EXIT_BAD_INPUT;
    }
    stow_error err = {0};
    int status = run(argv + 1, &err);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        error_set(&err, STOW_EINVAL, "cannot write the answer: %s", strerror(errno));
        status = EXIT_BAD_INPUT;
    }
    if (status == EXIT_BAD_INPUT) {
        struct terminal terminal = terminal_open(stderr);
        terminal_put(&terminal, BAD, "stowplan: ", SIZE_MAX);
        terminal_put(&terminal, PLAIN, err.message, SIZE_MAX);
        terminal_blank_line(&terminal);
    }
    return status;
}
