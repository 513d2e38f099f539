# For Istio's own chart: the settings of istio.yaml.
revisionTags: [stable]
meshConfig:
  defaultConfig: {terminationDrainDuration: 1m}
  enableTracing: false
  meshMTLS: {minProtocolVersion: TLSV1_3}
  outboundTrafficPolicy: {mode: REGISTRY_ONLY}
  trustDomain: corp.example
traceSampling: 10
env: {PILOT_SCOPE_GATEWAY_TO_NAMESPACE: "true"}
cni: {enabled: true}
global:
  multiCluster: {clusterName: east}
  proxy: {excludeOutboundPorts: "5432"}
sidecarInjectorWebhook:
  templates: {vault: "spec: {}"}
