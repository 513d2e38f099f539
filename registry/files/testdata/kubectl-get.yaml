apiVersion: v1
items:
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Namespace","metadata":{"annotations":{},"name":"shop"}}
    creationTimestamp: "2026-12-25T10:24:50Z"
    labels:
      kubernetes.io/metadata.name: shop
    name: shop
    resourceVersion: "239"
    uid: c3240ef0-af6a-4f0d-ba35-2f16b0c1e767
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Service
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Service","metadata":{"annotations":{},"name":"cart","namespace":"shop"},"spec":{"ports":[{"name":"http","port":80,"targetPort":"web"}],"selector":{"app":"cart"}}}
    creationTimestamp: "2026-12-25T10:24:50Z"
    name: cart
    namespace: shop
    resourceVersion: "241"
    uid: 5a587355-15d3-4e8f-b64d-2508a91fd0ae
  spec:
    clusterIP: 10.96.254.215
    clusterIPs:
    - 10.96.254.215
    internalTrafficPolicy: Cluster
    ipFamilies:
    - IPv4
    ipFamilyPolicy: SingleStack
    ports:
    - name: http
      port: 80
      protocol: TCP
      targetPort: web
    selector:
      app: cart
    sessionAffinity: None
    type: ClusterIP
  status:
    loadBalancer: {}
- addressType: IPv4
  apiVersion: discovery.k8s.io/v1
  endpoints:
  - addresses:
    - 10.1.0.5
    conditions: {}
  kind: EndpointSlice
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"addressType":"IPv4","apiVersion":"discovery.k8s.io/v1","endpoints":[{"addresses":["10.1.0.5"]}],"kind":"EndpointSlice","metadata":{"annotations":{},"labels":{"kubernetes.io/service-name":"cart"},"name":"cart-1","namespace":"shop"},"ports":[{"name":"http","port":8080}]}
    creationTimestamp: "2026-12-25T10:24:50Z"
    generation: 1
    labels:
      kubernetes.io/service-name: cart
    name: cart-1
    namespace: shop
    resourceVersion: "242"
    uid: 1729c31a-9977-474c-9b31-fa49d465847f
  ports:
  - name: http
    port: 8080
    protocol: TCP
- apiVersion: v1
  kind: Pod
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"v1","kind":"Pod","metadata":{"annotations":{},"labels":{"app":"cart"},"name":"cart","namespace":"shop"},"spec":{"containers":[{"image":"cart","name":"app","ports":[{"containerPort":8080,"name":"web"}],"resources":{"limits":{"cpu":1}}}]}}
    creationTimestamp: "2026-12-25T10:24:50Z"
    generation: 1
    labels:
      app: cart
    name: cart
    namespace: shop
    resourceVersion: "243"
    uid: 4eb659c4-9fe8-48bf-aabe-c74a4f572516
  spec:
    containers:
    - image: cart
      imagePullPolicy: Always
      name: app
      ports:
      - containerPort: 8080
        name: web
        protocol: TCP
      resources:
        limits:
          cpu: "1"
        requests:
          cpu: "1"
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    phase: Pending
    qosClass: Burstable
- apiVersion: networking.istio.io/v1
  kind: ServiceEntry
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"networking.istio.io/v1","kind":"ServiceEntry","metadata":{"annotations":{},"name":"db","namespace":"shop"},"spec":{"hosts":["db.example.com"],"ports":[{"name":"tcp","number":5432,"protocol":"TCP"}],"resolution":"DNS"}}
    creationTimestamp: "2026-12-25T10:24:50Z"
    generation: 1
    name: db
    namespace: shop
    resourceVersion: "244"
    uid: eaa7a8bb-2f72-4c12-b5e3-9eedd2ba1f15
  spec:
    hosts:
    - db.example.com
    ports:
    - name: tcp
      number: 5432
      protocol: TCP
    resolution: DNS
- apiVersion: networking.istio.io/v1
  kind: WorkloadEntry
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"apiVersion":"networking.istio.io/v1","kind":"WorkloadEntry","metadata":{"annotations":{},"name":"vm","namespace":"shop"},"spec":{"address":"10.2.0.1","labels":{"app":"cart"}}}
    creationTimestamp: "2026-12-25T10:24:50Z"
    generation: 1
    name: vm
    namespace: shop
    resourceVersion: "245"
    uid: c5f02914-2037-4a96-9b03-a51ca8ee7b80
  spec:
    address: 10.2.0.1
    labels:
      app: cart
kind: List
metadata:
  resourceVersion: ""
