// Package harness runs the real programs that Fairway's tests talk to: etcd,
// kube-apiserver, Envoy, Consul, Chromium, nft, Fairway's own binaries and the
// optional peer istiod. [Program] and [Peer] find the others, such as helm,
// Prometheus and ztunnel, and package node runs a kubelet with containerd.
//
// Whatever it starts belongs to the test that asked for it: it ends with that
// test, or with the test process if that dies first, and its log is shown if
// the test fails. Everything listens on loopback or inside a network namespace
// that the harness made. A test whose program or privilege is missing is
// skipped with the reason, and fails instead when CI=true.
package harness
