/* Builds a credential plugin's environment, including KUBERNETES_EXEC_INFO, and spawns it. */
#include "kube/client/exec_plugin.h"

#include "base/output/json.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <signal.h>
#include <spawn.h>
#include <unistd.h>

#define EXEC_INFO_VARIABLE "KUBERNETES_EXEC_INFO="

extern char **environ;

static void write_cluster(json_writer *json, const struct doc *cluster,
                          const struct text *authority)
{
    json_open_map(json, "cluster");
    for (const struct doc *field = cluster->first; field; field = field->next)
        if (text_is_one_of(field->key, "server tls-server-name insecure-skip-tls-verify proxy-url"))
            json_doc(json, field->key, field);
    if (authority->count) {
        unsigned char *encoded = must(malloc(2 * authority->count + 4));
        EVP_EncodeBlock(encoded, (const void *)authority->at, (int)authority->count);
        json_text(json, "certificate-authority-data", (const char *)encoded);
        free(encoded);
    }
    EACH_DOC (item, cluster, "extensions")
        if (text_is(doc_text(item, "name"), "client.authentication.k8s.io/exec"))
            json_doc(json, "config", doc_get(item, "extension"));
    json_close_map(json);
}

static void write_exec_info(struct text *out, const struct exec_plugin *plugin,
                            const struct text *authority)
{
    text_add(out, EXEC_INFO_VARIABLE);
    json_writer *json = json_begin_line(out);
    json_text(json, "apiVersion", plugin->api_version);
    json_text(json, "kind", "ExecCredential");
    json_open_map(json, "spec");
    json_bool(json, "interactive", plugin->is_interactive);
    if (plugin->cluster)
        write_cluster(json, plugin->cluster, authority);
    json_close_map(json);
    json_end(json);
}

/* Returns the plugin's environment, in which the kubeconfig's variables override inherited ones.
 * The caller frees the array. */
static char **environment_of(const struct exec_plugin *plugin, const char *exec_info)
{
    VEC(const char *) all = {0};
    for (char **inherited = environ; *inherited; inherited++) {
        bool is_replaced = text_begins(*inherited, EXEC_INFO_VARIABLE);
        EACH_IN (i, &plugin->env)
            is_replaced |= !strncmp(*inherited, plugin->env.at[i], strcspn(*inherited, "=") + 1);
        if (!is_replaced)
            must_push(&all, *inherited);
    }
    EACH_IN (i, &plugin->env)
        must_push(&all, plugin->env.at[i]);
    must_push(&all, exec_info);
    must_push(&all, NULL);
    return (char **)all.at;
}

int exec_plugin_spawn(const struct exec_plugin *plugin, const struct text *authority, int output,
                      pid_t *out)
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    if (!plugin->is_interactive)
        posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    struct text exec_info = {0};
    write_exec_info(&exec_info, plugin, authority);
    char **environment = environment_of(plugin, exec_info.at);
    int error = posix_spawnp(out, plugin->argv.at[0], &files, &attributes,
                             (char *const *)plugin->argv.at, environment);
    free(environment);
    vec_free(&exec_info);
    posix_spawn_file_actions_destroy(&files);
    posix_spawnattr_destroy(&attributes);
    return error;
}
