/* Implements help.h. A new command is added to `commands` here, and declared in options.h. */
#include "cli/commands/help.h"

#include "cli/options/flags.h"
#include "kube/objects/kinds.h"
#include "nomad/objects/load.h"

const struct command *const commands[] = {&place_command,
                                          &why_command,
                                          &top_command,
                                          &drain_command,
                                          &lose_command,
                                          &size_command,
                                          &headroom_command,
                                          &optimize_command,
                                          &snapshot_command,
                                          &run_command,
                                          &replay_command,
                                          &bench_command,
                                          NULL};

const char help_on_dumps[] =
    "Save the cluster with \"stowplan snapshot > cluster.json\", or with:\n"
    "  kubectl get -A -o json > cluster.json \\\n"
    "    " KUBE_DUMP_KINDS "\n"
    "With dynamic resource allocation, add: ," KUBE_DEVICE_DUMP_KINDS "\n"
    "For Nomad: " NOMAD_HOW_TO_SAVE "\n";

const char *help_on_statuses(const struct command *command)
{
    return command && command->statuses ? command->statuses
                                        : "0 yes, 1 no, 2 bad input or usage, 3 cannot tell";
}

void help_print(FILE *file)
{
    (void)fprintf(file, "stowplan " HELP_SUMMARY ".\n\n"
                        "Usage: stowplan COMMAND [FLAGS]\n\nCommands:\n");
    for (size_t i = 0; commands[i]; i++)
        (void)fprintf(file, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    (void)fprintf(file,
                  "\n%s\nExamples:\n"
                  "  stowplan place -c cluster.json\n"
                  "  stowplan place -c cluster.json -f deployment.yaml\n"
                  "  stowplan why -c cluster.json shop/cart-0\n"
                  "  stowplan lose -c cluster.json --each zone -o html > report.html\n\n"
                  "Exit status: %s.\n"
                  "For a command's flags: stowplan COMMAND --help. Also: stowplan --version.\n",
                  help_on_dumps, help_on_statuses(NULL));
}

static void print_flags(const struct command *command)
{
    enum {
        COLUMN = 25
    };
    EACH_FLAG (flag, command) {
        int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");
        width +=
            printf("--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
        printf("%s%*s%s\n", width < COLUMN ? "" : "\n", width < COLUMN ? COLUMN - width : COLUMN,
               "", flag->help);
    }
}

void help_print_command(const struct command *command)
{
    printf("Usage: stowplan %s [FLAGS]%s%s\n\n%s\nFlags:\n", command->name,
           command->argument ? " " : "", command->argument ? command->argument : "",
           command->about);
    print_flags(command);
    printf("\nExamples:\n%s\n", command->examples);
    if (text_is_one_of("cluster", command->flags))
        printf("%s\n", help_on_dumps);
    printf("Exit status: %s.\n", help_on_statuses(command));
}
