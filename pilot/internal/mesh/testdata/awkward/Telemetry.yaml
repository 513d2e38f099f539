apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: all, namespace: a}
spec:
  tracing:
  - providers: [{name: otlp}]
    randomSamplingPercentage: 12.5
    disableSpanReporting: false
    useRequestIdForTraceSampling: false
    enableIstioTags: true
    disableContextPropagation: true
    customTags:
      team: {literal: {value: shop}}
      pod: {environment: {name: POD_NAME, defaultValue: none}}
      user: {header: {name: x-user, defaultValue: nobody}}
      code: {formatter: {value: "%RESPONSE_CODE%"}}
  accessLogging:
  - providers: [{name: file}, {name: records}]
    disabled: false
    filter: {expression: "response.code >= 400"}
  metrics:
  - providers: [{name: prometheus}]
    overrides:
    - match: {metric: REQUEST_COUNT, mode: CLIENT}
      tagOverrides: {method: {operation: UPSERT, value: request.method}, response_flags: {operation: REMOVE}}
    - {match: {metric: REQUEST_SIZE}, disabled: true}
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: web, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  tracing: [{match: {mode: SERVER}, providers: [{name: zipkin}]}]
  accessLogging: [{match: {mode: SERVER}, filter: {expression: "request.headers['x-debug'] == 'on'"}}]
---
apiVersion: telemetry.istio.io/v1
kind: Telemetry
metadata: {name: door, namespace: a}
spec:
  targetRefs: [{group: gateway.networking.k8s.io, kind: Gateway, name: door}]
  tracing: [{providers: [{name: otlp-http}]}]
