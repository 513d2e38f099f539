apiVersion: v1
kind: Service
metadata: {name: cart}
spec:
  clusterIP: 10.96.1.1
  selector: {app: cart}
  ports: [{name: http, port: 80, targetPort: 8080}, {name: grpc, port: 9090}, {name: tcp, port: 7000}, {name: detected, port: 7001}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy:
    connectionPool:
      tcp: {maxConnections: 7, connectTimeout: 2s, idleTimeout: 5m, maxConnectionDuration: 1h, tcpKeepalive: {probes: 3, time: 60s, interval: 5s}}
      http: {http1MaxPendingRequests: 8, http2MaxRequests: 9, maxRequestsPerConnection: 10, maxRetries: 11, idleTimeout: 30s, maxConcurrentStreams: 12}
    outlierDetection: {consecutive5xxErrors: 3, consecutiveGatewayErrors: 2, interval: 5s, baseEjectionTime: 1m, maxEjectionPercent: 50}
    retryBudget: {percent: 30, minRetryConcurrency: 2}
    portLevelSettings:
    - port: {number: 9090}
      loadBalancer: {simple: RANDOM}
  subsets:
  - {name: v1, labels: {version: v1}}
  - {name: v2, labels: {version: v2}, trafficPolicy: {loadBalancer: {simple: ROUND_ROBIN, warmup: {duration: 1m, minimumPercent: 20, aggression: 2}}}}
  - {name: warm, labels: {app: cart}, trafficPolicy: {loadBalancer: {warmupDurationSecs: 30s}}}
  - {name: upgraded, trafficPolicy: {connectionPool: {http: {h2UpgradePolicy: UPGRADE}}}}
  - {name: as-client, trafficPolicy: {connectionPool: {http: {useClientProtocol: true}}}}
  - {name: ring, trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: user, ringHash: {minimumRingSize: 2048}}}}}
  - {name: maglev, trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true, maglev: {tableSize: 1009}}}}}
  - {name: direct, trafficPolicy: {loadBalancer: {simple: PASSTHROUGH}}}
  - {name: panicky, trafficPolicy: {outlierDetection: {minHealthPercent: 40, consecutive5xxErrors: 0}}}
  - {name: split, trafficPolicy: {outlierDetection: {splitExternalLocalOriginErrors: true, consecutiveLocalOriginFailures: 4}}}
  - {name: by-port, trafficPolicy: {portLevelSettings: [{port: {number: 80}, connectionPool: {tcp: {maxConnections: 2}}}]}}
  - {name: zone, labels: {topology.kubernetes.io/zone: b}}
  - name: failover
    trafficPolicy: {loadBalancer: {localityLbSetting: {failover: [{from: east, to: west}]}}}
  - name: priorities
    trafficPolicy: {loadBalancer: {localityLbSetting: {failoverPriority: [version, topology.kubernetes.io/region]}}}
  - name: distributed
    trafficPolicy: {loadBalancer: {localityLbSetting: {distribute: [{from: "west/*", to: {"west/*": 80, "east/*": 20}}]}}}
  - name: anywhere
    trafficPolicy: {loadBalancer: {localityLbSetting: {enabled: false}}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec:
  clusterIP: 10.96.1.2
  selector: {app: db}
  ports: [{name: http, port: 80}, {name: tcp, port: 5432}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: everything, namespace: istio-system}
spec:
  host: "*.local"
  trafficPolicy: {connectionPool: {tcp: {connectTimeout: 3s}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db, namespace: ops}
spec:
  host: db.shop.svc.cluster.local
  trafficPolicy: {loadBalancer: {consistentHash: {httpCookie: {name: session, ttl: 1h, path: /}}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db-for-web}
spec:
  host: db
  workloadSelector: {matchLabels: {app: web}}
  trafficPolicy: {loadBalancer: {consistentHash: {useSourceIp: true}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  clusterIP: 10.96.1.3
  selector: {app: web}
  ports: [{name: http, port: 80}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web-1}
spec:
  host: web
  exportTo: [.]
  subsets: [{name: v1, labels: {version: v1}}]
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web-2}
spec:
  host: web
  exportTo: [.]
  trafficPolicy: {connectionPool: {http: {h2UpgradePolicy: UPGRADE}}, loadBalancer: {consistentHash: {httpQueryParameterName: id}}}
  subsets: [{name: v2, labels: {version: v2}}]
