apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy:
    retryBudget: {percent: 10, minRetryConcurrency: 5, budgetInterval: 1s}
    connectionPool:
      tcp: {maxConnections: 10, connectTimeout: 1s, tcpKeepalive: {time: 1m, interval: 10s, probes: 3}}
      http: {http2MaxRequests: 100, maxRetries: 3, idleTimeout: 30s, h2UpgradePolicy: UPGRADE, http2KeepAlive: {interval: 10s, timeout: 2s}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db}
spec:
  host: db
  trafficPolicy:
    connectionPool: {tcp: {maxConnections: 1}}
    portLevelSettings:
    - port: {number: 5432}
      connectionPool: {tcp: {idleTimeout: 5m, maxConnectionDuration: 1h}}
