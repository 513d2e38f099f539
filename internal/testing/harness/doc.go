// Package harness runs the real programs that Fairway's tests talk to: etcd,
// kube-apiserver, Envoy and Fairway's own binaries.
//
// Whatever it starts belongs to the test that asked for it: it ends with that
// test, or with the test process if that dies first, and its log is shown if
// the test fails. Everything listens on loopback or inside a network namespace
// that the harness made. A test whose program or privilege is missing is
// skipped with the reason, and fails instead when CI=true.
package harness
