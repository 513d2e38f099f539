apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy:
    loadBalancer:
      localityLbSetting:
        distribute: [{from: "west/*", to: {"west/*": 80, "east/*": 20}}]
