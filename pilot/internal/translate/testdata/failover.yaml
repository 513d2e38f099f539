apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {name: cart}
spec:
  host: cart
  trafficPolicy:
    outlierDetection:
      {consecutiveGatewayErrors: 3, failurePercentageThreshold: 50, outlierDetectionHttpErrorCodes: [503, 429], interval: 5s, minHealthPercent: 20}
