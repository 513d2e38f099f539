apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy:
    loadBalancer:
      consistentHash: {httpHeaderName: user, maglev: {tableSize: 251}}
---
apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: db}
spec:
  host: db
  trafficPolicy:
    loadBalancer: {simple: ROUND_ROBIN, warmup: {duration: 1m, minimumPercent: 5, aggression: 2}}
