apiVersion: v2
name: fairway
description: An Istio-compatible service-mesh control plane for stock Envoy, proxyless gRPC and ztunnel
type: application
version: 0.2.0
appVersion: 0.2.0
# Native sidecars, the sleep hook and AppArmor fields.
kubeVersion: ">=1.30.0-0"
