/* Reads the facts of security_facts.h from a container or a pod. */
#include "base/core/bits.h"
#include "kube/objects/read.h"
#include "kube/objects/security_facts.h"

#define IF(condition, fact) ((condition) ? BIT(fact) : 0)

static uint64_t read_selinux(struct reader *r, const struct doc *options)
{
    const char *type = field_view(r, options, "type");
    if (field_view(r, options, "user") || field_view(r, options, "role"))
        return BIT(HAS_UNSAFE_SELINUX);
    if (!type || text_is_one_of(type, "container_t container_init_t container_kvm_t"))
        return 0;
    return BIT(text_is(type, "container_engine_t") ? HAS_SELINUX_OF_1_31 : HAS_UNSAFE_SELINUX);
}

/* Reads the fields that a pod's and a container's securityContext have in common. */
static uint64_t read_context(struct reader *r, const struct doc *context)
{
    if (!context || !context->first)
        return 0;
    const char *seccomp = field_view(r, field_map(r, context, "seccompProfile"), "type");
    const char *apparmor = field_view(r, field_map(r, context, "appArmorProfile"), "type");
    const struct doc *non_root = field_of_type(r, context, "runAsNonRoot", DOC_BOOL);
    const char *safe = "RuntimeDefault Localhost";
    return IF(seccomp, text_is_one_of(seccomp, safe) ? HAS_SAFE_SECCOMP : HAS_UNSAFE_SECCOMP) |
           IF(apparmor && !text_is_one_of(apparmor, safe), HAS_UNSAFE_APPARMOR) |
           IF(non_root, doc_is_true(non_root) ? FORBIDS_ROOT : ALLOWS_ROOT) |
           IF(!value_integer(r, doc_get(context, "runAsUser"), 1, 0, INT64_MAX), RUNS_AS_USER_0) |
           IF(field_bool(r, field_map(r, context, "windowsOptions"), "hostProcess"),
              USES_HOST_PROCESS) |
           read_selinux(r, field_map(r, context, "seLinuxOptions"));
}

static uint64_t read_capabilities(struct reader *r, const struct doc *capabilities)
{
    uint64_t facts = 0;
    for (const struct doc *at = field_first(r, capabilities, "drop", DOC_LIST); at; at = at->next)
        facts |= IF(text_is(value_view(r, at), "ALL"), DROPS_ALL_CAPABILITIES);
    for (const struct doc *at = field_first(r, capabilities, "add", DOC_LIST); at; at = at->next)
        facts |= IF(!text_is(value_view(r, at), "NET_BIND_SERVICE"), ADDS_CAPABILITY) |
                 IF(!text_is_one_of(value_view(r, at),
                                    "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD "
                                    "NET_BIND_SERVICE SETFCAP SETGID SETPCAP SETUID SYS_CHROOT"),
                    ADDS_UNSAFE_CAPABILITY);
    return facts;
}

static bool names_a_host(struct reader *r, const struct doc *parent, const char *key)
{
    const struct doc *handler = field_map(r, parent, key);
    return handler && (field_view(r, field_map(r, handler, "httpGet"), "host") ||
                       field_view(r, field_map(r, handler, "tcpSocket"), "host"));
}

int64_t read_container_security(struct reader *r, const struct doc *container)
{
    const struct doc *context = field_map(r, container, "securityContext");
    const struct doc *lifecycle = field_map(r, container, "lifecycle");
    uint64_t facts =
        IF(names_a_host(r, container, "livenessProbe") ||
               names_a_host(r, container, "readinessProbe") ||
               names_a_host(r, container, "startupProbe") ||
               names_a_host(r, lifecycle, "postStart") || names_a_host(r, lifecycle, "preStop"),
           PROBES_A_HOST);
    EACH_ITEM (port, r, container, "ports")
        facts |= IF(field_count(r, port, "hostPort", 0), USES_HOST_PORT);
    if (!context)
        return (int64_t)facts;
    const struct doc *escalates = field_of_type(r, context, "allowPrivilegeEscalation", DOC_BOOL);
    const char *proc = field_view(r, context, "procMount");
    return (int64_t)(facts | read_context(r, context) |
                     read_capabilities(r, field_map(r, context, "capabilities")) |
                     IF(escalates && !doc_is_true(escalates), FORBIDS_ESCALATION) |
                     IF(field_bool(r, context, "privileged"), IS_PRIVILEGED) |
                     IF(proc && !text_is(proc, "Default"), UNMASKS_PROC));
}

static uint64_t read_sysctl(const char *name)
{
    if (text_is_one_of(name, "kernel.shm_rmid_forced net.ipv4.ip_local_port_range "
                             "net.ipv4.tcp_syncookies net.ipv4.ping_group_range "
                             "net.ipv4.ip_unprivileged_port_start"))
        return 0;
    if (text_is_one_of(name, "net.ipv4.tcp_keepalive_time net.ipv4.tcp_fin_timeout "
                             "net.ipv4.tcp_keepalive_intvl net.ipv4.tcp_keepalive_probes"))
        return BIT(HAS_SYSCTL_OF_1_29);
    if (text_is_one_of(name, "net.ipv4.tcp_rmem net.ipv4.tcp_wmem"))
        return BIT(HAS_SYSCTL_OF_1_32);
    return BIT(text_is(name, "net.ipv4.ip_local_reserved_ports") ? HAS_SYSCTL_OF_1_27
                                                                 : HAS_UNSAFE_SYSCTL);
}

static uint64_t read_volume_type(const struct doc *volume)
{
    for (const struct doc *type = volume->first; type; type = type->next)
        if (type->type == DOC_MAP &&
            !text_is_one_of(type->key, "projected configMap secret emptyDir persistentVolumeClaim "
                                       "downwardAPI csi ephemeral image"))
            return BIT(text_is(type->key, "hostPath") ? USES_HOST_PATH : HAS_RESTRICTED_VOLUME);
    return 0;
}

int64_t read_pod_security(struct reader *r, const struct doc *holder)
{
    const struct doc *spec = field_map(r, holder, "spec");
    const struct doc *context = field_map(r, spec, "securityContext");
    uint64_t facts =
        read_context(r, context) |
        IF(field_bool(r, spec, "hostNetwork") || field_bool(r, spec, "hostPID") ||
               field_bool(r, spec, "hostIPC"),
           USES_HOST_NAMESPACE) |
        IF(text_is(field_view(r, field_map(r, spec, "os"), "name"), "windows"), IS_FOR_WINDOWS);
    EACH_ITEM (sysctl, r, context, "sysctls")
        facts |= read_sysctl(field_view(r, sysctl, "name"));
    EACH_ITEM (volume, r, spec, "volumes")
        facts |= read_volume_type(volume);
    EACH_ENTRY (entry, r, field_map(r, holder, "metadata"), "annotations")
        facts |= IF(text_begins(entry->key, APPARMOR_PREFIX) &&
                        text_is(value_view(r, entry), "unconfined"),
                    HAS_UNSAFE_APPARMOR);
    return (int64_t)facts;
}
