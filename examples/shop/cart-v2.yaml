# A second version of the cart in shop.yaml.
apiVersion: v1
kind: ConfigMap
metadata: {name: cart-v2}
data:
  items: "cart v2\n"
  admin: "for staff only\n"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cart-v2}
spec:
  selector: {matchLabels: {app: cart, version: v2}}
  template:
    metadata: {labels: {app: cart, version: v2}}
    spec:
      serviceAccountName: cart
      terminationGracePeriodSeconds: 1 # the program ignores SIGTERM
      securityContext: {runAsNonRoot: true, runAsUser: 1000, seccompProfile: {type: RuntimeDefault}}
      containers:
      - name: cart
        image: docker.io/library/busybox:1.37
        command: [httpd, -f, -p, "8080", -h, /pages]
        volumeMounts: [{name: pages, mountPath: /pages}]
        securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
      volumes: [{name: pages, configMap: {name: cart-v2}}]
