// Package manifests holds the Helm chart and install.yaml, which is rendered
// from it. Its tests check both, and with -update rewrite what is derived.
package manifests
