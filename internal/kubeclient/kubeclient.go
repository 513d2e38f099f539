// Package kubeclient configures Fairway's connections to Kubernetes API servers.
package kubeclient

import (
	"errors"
	"fmt"
	"log/slog"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
)

// ErrNoCluster says that no kubeconfig was named and that the process is not in a pod.
var ErrNoCluster = errors.New("not running in a cluster; name one with --kubeconfig")

// Config returns the connection that a kubeconfig file describes or, for "", the one of the pod
// that the process runs in. It never falls back to ~/.kube/config: a server must not take charge of
// whatever cluster its user last worked on.
func Config(kubeconfig string) (*rest.Config, error) {
	if kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if errors.Is(err, rest.ErrNotInCluster) {
			return nil, ErrNoCluster
		}
		if err != nil {
			return nil, fmt.Errorf("read the pod's credentials: %w", err)
		}
		return Tune(config), nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: kubeconfig}).Load()
	if err != nil {
		return nil, fmt.Errorf("read kubeconfig: %w", err)
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("kubeconfig %s: %w", kubeconfig, err)
	}
	return Tune(config), nil
}

// Tune returns a copy of config with Fairway's settings. The content type stays unset, so that
// clients of built-in kinds speak protobuf and those of custom resources JSON.
func Tune(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.UserAgent = "fairway"
	config.QPS = -1                  // the server's priority and fairness sets the pace
	config.DisableCompression = true // inflating a large list takes longer than receiving it
	config.Wrap(connectOnce())
	return config
}

// RouteLogs sends client-go's own messages to log. It affects the whole process, so call it once,
// before any client runs.
func RouteLogs(log *slog.Logger) {
	klog.SetSlogLogger(log.With("component", "client-go"))
}
