// Package bench measures Fairway, and istiod if ISTIOD names its program, against a real API server
// and simulated proxies. Run it with `make bench`; docs/performance.md has the figures.
//
// A control plane is known only by its process and its ports. The API server and the proxies share
// the machine with it, so only figures from one run can be compared.
package bench
