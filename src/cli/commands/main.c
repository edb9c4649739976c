/* The program's entry point. It finds the command, runs it, and reports bad input. Each command is
 * one file in this folder. */
#include "base/output/terminal.h"
#include "base/util/suggestion.h"
#include "cli/commands/help.h"

#include <errno.h>
#include <stowplan/stowplan.h>

static int dispatch(const struct command *command, char **words, bool is_plugin, stow_error *err)
{
    struct options options;
    int status = options_parse(&options, command, words, err) == STOW_OK ? 0 : EXIT_BAD_INPUT;
    options.is_plugin = is_plugin;
    if (!status && options.help)
        help_print_command(command);
    else if (!status)
        status = command->run(&options, err);
    options_free(&options);
    return status;
}

static int run(char **words, bool is_plugin, stow_error *err)
{
    if (text_is_one_of(words[0], "--version version")) {
        const struct kernels *kernels = kernels_choose(options_vector_path());
        printf("stowplan %s (%s)\n", STOW_VERSION,
               kernels ? kernels->name : "no such instruction set");
        return 0;
    }
    bool wants_help = text_is_one_of(words[0], "help --help -h");
    const char *name = words[wants_help];
    if (!name) {
        help_print(stdout);
        return 0;
    }
    struct suggestion suggestion = {.typed = name};
    for (size_t i = 0; commands[i]; i++) {
        if (text_is(name, commands[i]->name))
            return dispatch(commands[i], wants_help ? (char *[]){"--help", NULL} : words + 1,
                            is_plugin, err);
        suggestion_consider(&suggestion, commands[i]->name);
    }
    if (suggestion.best && *name != '-')
        error_set(err, STOW_EINVAL, "there is no command %s; did you mean %s?", name,
                  suggestion.best);
    else
        error_set(err, STOW_EINVAL,
                  "%s is not a command, and one must come first; see: stowplan --help", name);
    return EXIT_BAD_INPUT;
}

int main(int argc, char **argv)
{
    if (argc < 2) {
        help_print(stderr);
        return EXIT_BAD_INPUT;
    }
    stow_error err = {0};
    int status = run(argv + 1, text_ends(argv[0], "kubectl-stowplan"), &err);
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
