apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: cart}
spec:
  hosts: [cart]
  http:
  - timeout: 5s
    retries: {attempts: 3, perTryTimeout: 1s, backoff: 50ms, retryOn: "503,unavailable", retryRemoteLocalities: true}
    fault:
      delay: {fixedDelay: 2s, percentage: {value: 0.1}}
      abort: {grpcStatus: UNAVAILABLE, percentage: {value: 5}}
    mirror: {host: api.example.com}
    mirrorPercentage: {value: 10}
    route: [{destination: {host: cart}}]
