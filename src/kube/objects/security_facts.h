/* The Pod Security Standards, as the API server's admission enforces them for a namespace. */
#ifndef KUBE_OBJECTS_SECURITY_FACTS_H
#define KUBE_OBJECTS_SECURITY_FACTS_H

/* What the standards ask about a container or a pod. Their `security` is a set of these. */
enum security_fact {
    /* What the baseline level forbids. */
    USES_HOST_NAMESPACE,
    USES_HOST_PATH,
    USES_HOST_PORT,
    USES_HOST_PROCESS,
    PROBES_A_HOST,
    IS_PRIVILEGED,
    ADDS_UNSAFE_CAPABILITY,
    UNMASKS_PROC,
    HAS_UNSAFE_APPARMOR,
    HAS_UNSAFE_SECCOMP,
    HAS_UNSAFE_SELINUX,
    HAS_SELINUX_OF_1_31, /* these are safe from that version of the standards on */
    HAS_SYSCTL_OF_1_27,
    HAS_SYSCTL_OF_1_29,
    HAS_SYSCTL_OF_1_32,
    HAS_UNSAFE_SYSCTL,
    /* What the restricted level forbids too. */
    HAS_RESTRICTED_VOLUME,
    ADDS_CAPABILITY, /* other than NET_BIND_SERVICE */
    RUNS_AS_USER_0,
    ALLOWS_ROOT,
    /* What it demands. */
    FORBIDS_ROOT,
    FORBIDS_ESCALATION,
    DROPS_ALL_CAPABILITIES,
    HAS_SAFE_SECCOMP,
    IS_FOR_WINDOWS, /* which is exempt from the last three */
};

#endif
