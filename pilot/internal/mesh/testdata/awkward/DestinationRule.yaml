apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: web, namespace: a}
spec:
  host: web
  exportTo: ["*"]
  trafficPolicy:
    loadBalancer:
      simple: ROUND_ROBIN
      warmup: {duration: 60s, minimumPercent: 10, aggression: 1.5}
      localityLbSetting: {enabled: true, failover: [{from: r1, to: r2}], failoverPriority: [version, app=web]}
    retryBudget: {percent: 20, minRetryConcurrency: 3, budgetInterval: 1s}
    connectionPool:
      tcp: {maxConnections: 5, connectTimeout: 1s, maxConnectionDuration: 60s, idleTimeout: 60s, tcpKeepalive: {probes: 3, time: 60s, interval: 5s}}
      http:
        http1MaxPendingRequests: 5
        http2MaxRequests: 5
        maxRequestsPerConnection: 5
        maxRetries: 5
        maxConcurrentStreams: 5
        idleTimeout: 60s
        h2UpgradePolicy: UPGRADE
        useClientProtocol: false
        http2KeepAlive: {interval: 10s, timeout: 5s}
    outlierDetection:
      consecutive5xxErrors: 3
      consecutiveGatewayErrors: 3
      consecutiveLocalOriginFailures: 3
      splitExternalLocalOriginErrors: true
      failurePercentageThreshold: 50
      interval: 5s
      baseEjectionTime: 30s
      maxEjectionPercent: 50
      minHealthPercent: 10
      outlierDetectionHttpErrorCodes: [500, 429]
    portLevelSettings:
    - port: {number: 443}
      loadBalancer: {simple: LEAST_REQUEST, warmupDurationSecs: 10s}
      tls: {mode: ISTIO_MUTUAL, sni: web.example.com, subjectAltNames: ["spiffe://cluster.local/ns/a/sa/web"]}
  subsets:
  - name: v1
    labels: {version: v1}
    trafficPolicy:
      loadBalancer:
        consistentHash:
          ringHash: {minimumRingSize: 64}
          httpCookie: {name: user, path: /, ttl: 60s, attributes: [{name: SameSite, value: Strict}]}
  - name: v2
    labels: {version: v2}
    trafficPolicy: {loadBalancer: {consistentHash: {httpHeaderName: user, maglev: {tableSize: 257}}}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: outside, namespace: b}
spec:
  host: "*.example.com"
  trafficPolicy:
    outlierDetection: {consecutiveErrors: 3}
    loadBalancer:
      consistentHash: {httpQueryParameterName: user, minimumRingSize: 64}
      localityLbSetting: {distribute: [{from: "r1/*", to: {"r1/*": 80, "r2/*": 20}}]}
    tls: {mode: SIMPLE, caCertificates: /nonexistent/ca.pem, subjectAltNames: [example.com, 192.0.2.1], insecureSkipVerify: false}
  subsets:
  - name: mutual
    trafficPolicy:
      loadBalancer: {simple: RANDOM}
      tls: {mode: MUTUAL, clientCertificate: /nonexistent/cert.pem, privateKey: /nonexistent/key.pem, caCertificates: /nonexistent/ca.pem, sni: example.com}
  - name: through
    trafficPolicy: {loadBalancer: {simple: PASSTHROUGH}, tls: {mode: DISABLE}}
