apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: all, namespace: a}
spec:
  tracing:
  - providers: [{name: otel}]
    randomSamplingPercentage: 50
    enableIstioTags: true
    useRequestIdForTraceSampling: false
    customTags:
      team: {literal: {value: shop}}
      user: {header: {name: user, defaultValue: nobody}}
      zone: {environment: {name: ZONE, defaultValue: none}}
      code: {formatter: {value: "%RESPONSE_CODE%"}}
  accessLogging:
  - {providers: [{name: file}, {name: otel-logs}], filter: {expression: "response.code >= 400"}}
  metrics:
  - providers: [{name: prometheus}]
    reportingInterval: 5s
    overrides:
    - match: {metric: REQUEST_COUNT, mode: CLIENT_AND_SERVER}
      tagOverrides: {method: {value: request.method}, response_flags: {operation: REMOVE}}
    - {match: {metric: REQUEST_SIZE, mode: SERVER}, disabled: true}
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: web, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  tracing:
  - {match: {mode: SERVER}, providers: [{name: zipkin}], disableSpanReporting: false}
  accessLogging:
  - {match: {mode: CLIENT}, providers: [{name: otel-logs}], disabled: true}
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: front, namespace: a}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: front}]
  tracing:
  - {randomSamplingPercentage: 0.5}
