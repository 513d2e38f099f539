# Written by `make manifests` from the control plane's table of kinds. Do not edit.
extensions.istio.io:
  read:
  - wasmplugins
  - trafficextensions
  warned:
  - wasmplugins
  - trafficextensions
gateway.networking.k8s.io:
  read:
  - gatewayclasses
  - gateways
  - listenersets
  - httproutes
  - grpcroutes
  - tlsroutes
  - tcproutes
  - udproutes
  - referencegrants
  - backendtlspolicies
  warned:
  - gatewayclasses
  - gateways
  - listenersets
  - httproutes
  - grpcroutes
  - tlsroutes
  - tcproutes
  - udproutes
  - referencegrants
  - backendtlspolicies
networking.istio.io:
  read:
  - serviceentries
  - workloadentries
  - destinationrules
  - virtualservices
  - gateways
  - sidecars
  - proxyconfigs
  - workloadgroups
  - envoyfilters
  validated:
  - serviceentries
  - workloadentries
  - destinationrules
  - virtualservices
  - gateways
  - sidecars
  - proxyconfigs
  warned:
  - workloadgroups
  - envoyfilters
security.istio.io:
  read:
  - peerauthentications
  - requestauthentications
  - authorizationpolicies
  validated:
  - peerauthentications
  - requestauthentications
  - authorizationpolicies
telemetry.istio.io:
  read:
  - telemetries
  validated:
  - telemetries
