apiVersion: security.istio.io/v1
kind: PeerAuthentication
metadata: {name: web, namespace: a}
spec:
  selector: {matchLabels: {app: web}}
  mtls: {mode: STRICT}
  portLevelMtls: {"8080": {mode: PERMISSIVE}, "6060": {mode: DISABLE}}
