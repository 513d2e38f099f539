apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  schedule: "@daily"
  jobTemplate:
    spec:
      template:
        metadata: {annotations: {inject.istio.io/templates: grpc-agent}}
        spec:
          containers:
          - {name: report, image: report, env: [{name: MODE, value: full}]}
