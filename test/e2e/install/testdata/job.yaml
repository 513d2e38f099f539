apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  template:
    metadata:
      labels: {app: migrate, sidecar.istio.io/inject: "true"}
    spec:
      restartPolicy: OnFailure
      initContainers:
        - name: fetch
          image: localhost/testapp:1
          command: [testapp, call, '{"Address": "web.shop:80"}']
      containers:
        - {name: app, image: "localhost/testapp:1", command: ["true"]}
