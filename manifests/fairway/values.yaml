# Where `make images REGISTRY=...` pushed the images. The default is the name
# they have in dist/*.tar, for nodes that have loaded them.
registry: localhost
# The images' tag. Empty means the chart's appVersion.
tag: ""
imagePullPolicy: IfNotPresent
# Names of Secrets. Injected pods use them too, so they must exist in their namespaces.
imagePullSecrets: []

# The name by which the label istio.io/rev selects this release, so that it can run beside an istiod or
# another Fairway. Without one it is the default, which istio-injection=enabled selects.
revision: ""
# Further such names. The tag "default" makes it the default.
revisionTags: []
# The revision of another Fairway, or of an istiod that is stopped, whose names it takes in this upgrade.
takeTagsFrom: ""

clusterID: Kubernetes
clusterDomain: cluster.local
# The ConfigMap with the mesh's roots in each namespace. Rename it only for a second mesh, with another root.
rootCertConfigMap: istio-ca-root-cert
logLevel: info

# Namespaces whose pods are never injected, captured or held back.
excludeNamespaces: [kube-system]

# Istio's MeshConfig. A change takes effect without a restart.
meshConfig: {}

# What one rule may cost each proxy of another namespace. A rule that asks for more is served at the limit, and reported.
ruleLimits:
  hashEntries: 1048576
  subsetClusters: 2048
  endpointSubsets: 32
  routeBytes: 33554432

# A ResourceQuota for the critical priority classes, without which GKE admits no such pod.
priorityQuota: true

crds:
  # Those that something else has installed are left alone, and none is removed on uninstall.
  install: true

controlPlane:
  # false retires a revision, and keeps what the release runs for all of them.
  enabled: true
  # null leaves the number to an autoscaler.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  priorityClassName: system-cluster-critical
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}
  # Further flags of `fairway discovery`, and what they need, such as Consul's token.
  extraArgs: []
  extraEnv: []
  extraVolumes: []
  extraVolumeMounts: []

sidecar:
  # Any image that has envoy on its PATH.
  image: envoyproxy/envoy:distroless-v1.40.2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    # A namespace with a quota on limits.cpu admits no container without one.
    limits: {cpu: 2, memory: 1Gi}
  # Answer DNS for hosts that Kubernetes does not know.
  dnsCapture: true
  # Give Envoy a service only when the pod first calls it.
  lazy: true

gateways:
  # Where Fairway may read the Secrets and ConfigMaps that configuration refers to:
  # ["*"] for everywhere, a list of namespaces that exist, or [] for nowhere.
  # It can always read the Secrets of its own namespace.
  secretNamespaces: ["*"]
  # Where it may make a Gateway's Deployment, Service and account, in the same form.
  # A pod can mount any Secret of its namespace, so limit the two together.
  deployNamespaces: ["*"]

# For Istio's Gateway objects with the selector istio: ingressgateway. The Gateway API needs none.
ingressGateway:
  enabled: false
  # The revision that serves it. Empty means this release's.
  revision: ""
  # null leaves the number to an autoscaler.
  replicas: 2
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    # In whole Mi or Gi.
    limits: {memory: 1Gi}
  service:
    type: LoadBalancer
    annotations: {}
    externalTrafficPolicy: ""
    ports:
      - {name: status-port, port: 15021, targetPort: 15021}
      - {name: http2, port: 80, targetPort: 8080}
      - {name: https, port: 443, targetPort: 8443}
  priorityClassName: ""
  nodeSelector: {}
  tolerations: []
  podAnnotations: {}

node:
  # One agent serves every revision. null runs it unless another release does, which `helm template` cannot tell.
  enabled: null
  # Where the container runtime looks for CNI plugins and their configuration.
  cniBinDir: /opt/cni/bin
  cniConfDir: /etc/cni/net.d
  resources:
    requests: {cpu: 50m, memory: 64Mi}
  priorityClassName: system-node-critical
  # These two place ztunnel as well.
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{operator: Exists}]
  podAnnotations: {}

ambient:
  # Enrol the pods that ask for ambient mode. They wait until a ztunnel runs on their node.
  enabled: true
  dnsCapture: true

ztunnel:
  enabled: false
  # The revision that serves it. Empty means this release's.
  revision: ""
  image: istio/ztunnel:1.32.0-distroless
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  extraEnv: []

# Pods carry Prometheus's scrape annotations in any case.
monitoring:
  # PodMonitors for the proxies and for Fairway's own pods. They need the Prometheus operator.
  podMonitors: false
  # A PrometheusRule with the alerts of files/alerts.yaml. It needs the operator too.
  alerts: false
  # A ConfigMap with files/dashboard.json, labelled for Grafana's dashboard sidecar.
  dashboard: false
  # For all of those, such as the release label that your Prometheus selects by.
  labels: {}
