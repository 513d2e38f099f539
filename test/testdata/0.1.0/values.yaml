# Where `make images REGISTRY=...` pushed the images. The default is the name
# they have in dist/*.tar, for nodes that have loaded them.
registry: localhost
# The images' tag. Empty means the chart's appVersion.
tag: ""
imagePullPolicy: IfNotPresent
# Names of Secrets. Injected pods use them too, so they must exist in their namespaces.
imagePullSecrets: []

clusterID: Kubernetes
clusterDomain: cluster.local
# The ConfigMap with the mesh's roots in each namespace. Rename it to run beside an istiod.
rootCertConfigMap: istio-ca-root-cert
logLevel: info

# Namespaces whose pods are never injected, captured or held back.
excludeNamespaces: [kube-system]

# Istio's MeshConfig. A change takes effect without a restart.
meshConfig: {}

crds:
  # Those that something else has installed are left alone, and none is removed on uninstall.
  install: true

controlPlane:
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
    limits: {memory: 1Gi}
  # Answer DNS for hosts that Kubernetes does not know.
  dnsCapture: true

node:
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
  image: istio/ztunnel:1.32.0-distroless
  resources:
    requests: {cpu: 100m, memory: 128Mi}
  extraEnv: []
