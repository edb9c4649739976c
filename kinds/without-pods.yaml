# Custom kinds that make no pods, and do not change what other pods request or where they may run.
# The names and schemas were checked against datreeio/CRDs-catalog at 7b1e26ef, apart from those of
# OpenShift, Tekton and crd.projectcalico.org, which it lacks. A template, such as a Tekton Task, makes
# pods only through another kind.
#
# Some kinds look harmless but can cause pods, and must never be listed:
# - the Gateway of gateway.networking.k8s.io, for which most controllers start a proxy;
# - whatever applies other manifests: Argo CD's Application, and Flux's releases and sources;
# - Velero's backups and locations, and Knative's Trigger, which start helpers;
# - the policies of Kyverno and Gatekeeper, which change or refuse pods, and may create objects.
format: 1
withoutPods:
- group: argoproj.io
  kinds: [AnalysisTemplate, AppProject, ClusterAnalysisTemplate, ClusterWorkflowTemplate,
    WorkflowTemplate]
- group: azmonitoring.coreos.com
  kinds: [PodMonitor, ServiceMonitor]
- group: bitnami.com
  kinds: [SealedSecret]
- group: cert-manager.io
  kinds: [ClusterIssuer, Issuer]
- group: cilium.io
  kinds: [CiliumBGPAdvertisement, CiliumBGPClusterConfig, CiliumBGPPeerConfig,
    CiliumBGPPeeringPolicy, CiliumCIDRGroup, CiliumClusterwideEnvoyConfig,
    CiliumClusterwideNetworkPolicy, CiliumEgressGatewayPolicy, CiliumEnvoyConfig,
    CiliumL2AnnouncementPolicy, CiliumLoadBalancerIPPool, CiliumLocalRedirectPolicy,
    CiliumNetworkPolicy]
- group: cloud.google.com
  kinds: [BackendConfig]
- group: configuration.konghq.com
  kinds: [KongClusterPlugin, KongConsumer, KongConsumerGroup, KongIngress, KongPlugin,
    KongUpstreamPolicy, TCPIngress, UDPIngress]
- group: crd.projectcalico.org
  kinds: [GlobalNetworkPolicy, NetworkPolicy]
- group: datadoghq.com
  kinds: [DatadogDashboard, DatadogMetric, DatadogMonitor, DatadogSLO]
- group: elbv2.k8s.aws
  kinds: [IngressClassParams, TargetGroupBinding]
- group: extensions.istio.io
  kinds: [WasmPlugin]
- group: external-secrets.io
  kinds: [ClusterExternalSecret, ClusterPushSecret, ClusterSecretStore, ExternalSecret, PushSecret,
    SecretStore]
- group: externaldns.k8s.io
  kinds: [DNSEndpoint]
- group: flagger.app
  kinds: [AlertProvider, MetricTemplate]
- group: gateway.envoyproxy.io
  kinds: [Backend, BackendTrafficPolicy, ClientTrafficPolicy, EnvoyExtensionPolicy,
    EnvoyPatchPolicy, HTTPRouteFilter, SecurityPolicy]
- group: gateway.networking.k8s.io
  kinds: [BackendTLSPolicy, GRPCRoute, GatewayClass, HTTPRoute, ReferenceGrant, TCPRoute, TLSRoute,
    UDPRoute]
- group: generators.external-secrets.io
  kinds: [ECRAuthorizationToken, Password, VaultDynamicSecret]
- group: getambassador.io
  kinds: [Host, Listener, Mapping, Module, TLSContext]
- group: grafana.integreatly.org
  kinds: [GrafanaAlertRuleGroup, GrafanaContactPoint, GrafanaDashboard, GrafanaDatasource,
    GrafanaFolder, GrafanaNotificationPolicy]
- group: k8s.nginx.org
  kinds: [Policy, TransportServer, VirtualServer, VirtualServerRoute]
- group: kafka.strimzi.io
  kinds: [KafkaConnector, KafkaTopic, KafkaUser]
- group: keda.sh
  kinds: [ClusterTriggerAuthentication, TriggerAuthentication]
- group: kueue.x-k8s.io
  kinds: [AdmissionCheck, MultiKueueCluster, MultiKueueConfig, ProvisioningRequestConfig]
- group: kyverno.io
  kinds: [PolicyException]
- group: linkerd.io
  kinds: [ServiceProfile]
- group: metallb.io
  kinds: [BFDProfile, BGPAdvertisement, BGPPeer, Community, IPAddressPool, L2Advertisement]
- group: monitoring.coreos.com
  kinds: [AlertmanagerConfig, PodMonitor, Probe, PrometheusRule, ScrapeConfig, ServiceMonitor]
- group: monitoring.googleapis.com
  kinds: [ClusterPodMonitoring, PodMonitoring]
- group: networking.gke.io
  kinds: [FrontendConfig, GCPBackendPolicy, GCPGatewayPolicy, HealthCheckPolicy, ManagedCertificate]
- group: networking.istio.io
  kinds: [DestinationRule, EnvoyFilter, Gateway, ProxyConfig, ServiceEntry, Sidecar, VirtualService,
    WorkloadEntry, WorkloadGroup]
- group: notification.toolkit.fluxcd.io
  kinds: [Alert, Provider]
- group: operator.victoriametrics.com
  kinds: [VMAlertmanagerConfig, VMNodeScrape, VMPodScrape, VMProbe, VMRule, VMScrapeConfig,
    VMServiceScrape, VMStaticScrape, VMUser]
- group: policy.cert-manager.io
  kinds: [CertificateRequestPolicy]
- group: policy.linkerd.io
  kinds: [AuthorizationPolicy, HTTPRoute, MeshTLSAuthentication, NetworkAuthentication, Server,
    ServerAuthorization]
- group: postgresql.cnpg.io
  kinds: [Backup, Database, Publication, ScheduledBackup, Subscription]
- group: projectcalico.org
  kinds: [GlobalNetworkPolicy, GlobalNetworkSet, NetworkPolicy, NetworkSet]
- group: projectcontour.io
  kinds: [ExtensionService, HTTPProxy, TLSCertificateDelegation]
- group: rabbitmq.com
  kinds: [Binding, Exchange, Federation, OperatorPolicy, Permission, Policy, Queue, Shovel,
    TopicPermission, User, Vhost]
- group: route.openshift.io
  kinds: [Route]
- group: secrets-store.csi.x-k8s.io
  kinds: [SecretProviderClass, SecretProviderClassPodStatus]
- group: secrets.hashicorp.com
  kinds: [VaultAuth, VaultConnection]
- group: security.istio.io
  kinds: [AuthorizationPolicy, PeerAuthentication, RequestAuthentication]
- group: serving.knative.dev
  kinds: [DomainMapping]
- group: snapshot.storage.k8s.io
  kinds: [VolumeSnapshot, VolumeSnapshotClass, VolumeSnapshotContent]
- group: tekton.dev
  kinds: [Pipeline, Task]
- group: telemetry.istio.io
  kinds: [Telemetry]
- group: traefik.containo.us
  kinds: [IngressRoute, IngressRouteTCP, IngressRouteUDP, Middleware, MiddlewareTCP,
    ServersTransport, TLSOption, TLSStore, TraefikService]
- group: traefik.io
  kinds: [IngressRoute, IngressRouteTCP, IngressRouteUDP, Middleware, MiddlewareTCP,
    ServersTransport, ServersTransportTCP, TLSOption, TLSStore, TraefikService]
- group: trust.cert-manager.io
  kinds: [Bundle]
- group: wgpolicyk8s.io
  kinds: [ClusterPolicyReport, PolicyReport]
# These cause pods only when they are configured to.
kinds:
- kind: Certificate
  group: cert-manager.io
  assumed: it is assumed to need no pod for an HTTP-01 challenge, or to find room for one
- &restarts
  kind: VaultStaticSecret
  group: secrets.hashicorp.com
  unknown:
  - $if: spec.rolloutRestartTargets
    $then: restarts workloads when its secret changes, which stowplan does not model
- {<<: *restarts, kind: VaultDynamicSecret}
- {<<: *restarts, kind: VaultPKISecret}
