package inject

import (
	"errors"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/fairway-mesh/fairway/internal/capture"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/proxysettings"
	"github.com/fairway-mesh/fairway/registry"
)

// For returns the settings of one pod, with what the mesh says about it.
func (s Settings) For(mesh proxyconfig.Catalog, namespace string, labels registry.Labels) Settings {
	s.Proxy = mesh.For(namespace, labels)
	s.NoPrometheusMerge = mesh.Config != nil && mesh.Config.NoPrometheusMerge
	return s
}

func (in *injection) readProxyConfig(text string) error {
	settings, problems, err := proxysettings.Parse(text)
	if err != nil {
		return err
	}
	for _, problem := range problems {
		if problem.Severity == registry.Invalid {
			return errors.New(problem.String())
		}
		in.warn("annotation %s: %s", capture.ProxyConfigAnnotation, problem)
	}
	in.annotated = settings
	return nil
}

func (in *injection) applyProxyConfig() {
	settings := in.Proxy.With(in.annotated)
	in.ownConcurrency, in.drain = settings.Concurrency != nil, settings.TerminationDrain
	if capturing, err := strconv.ParseBool(settings.Environment[capture.DNSCaptureEnv]); err == nil {
		in.DNSCapture = capturing
	}
	for _, flag := range settings.Flags() {
		in.args = append(in.args, literal(flag))
	}
	for _, name := range settings.Variables() {
		in.env = append(in.env, corev1.EnvVar{Name: name, Value: literal(settings.Environment[name])})
	}
}

// literal keeps the kubelet from expanding "$(NAME)" and "$$".
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }
