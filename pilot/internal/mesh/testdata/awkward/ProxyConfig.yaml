apiVersion: networking.istio.io/v1beta1
kind: ProxyConfig
metadata: {name: web, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  concurrency: 4
  environmentVariables: {ISTIO_META_IDLE_TIMEOUT: 1m, REGION: north}
