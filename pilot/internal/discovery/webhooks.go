package discovery

import (
	"crypto/tls"

	"github.com/spf13/pflag"
	registrationclient "k8s.io/client-go/kubernetes/typed/admissionregistration/v1"

	"github.com/fairway-mesh/fairway/pilot/internal/inject"
	"github.com/fairway-mesh/fairway/pilot/internal/webhook"
)

// WebhookOptions configure injection and validation.
type WebhookOptions struct {
	Configuration string
	Sidecar       inject.Flags
}

func (o *WebhookOptions) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.Configuration, "webhookConfig", "",
		"name of the mutating and the validating webhook configuration whose caBundle to keep current")
	o.Sidecar.Register(flags)
}

func (s *server) injection() (inject.Settings, error) {
	s.Webhooks.Sidecar.Settings.Revision = s.Revision.Revision
	settings, err := s.Webhooks.Sidecar.Parse(s.Namespace)
	settings.Domain, settings.RootConfigMap = s.Domain, s.Security.RootCertConfigMap
	return settings, err
}

// addWebhooks serves injection and validation, and has the leader make the API server trust them.
func (s *server) addWebhooks() error {
	injection, err := s.injection()
	if err != nil || s.HTTPSAddr == "" {
		return err
	}
	if s.cluster == nil {
		s.log.Info("--httpsAddr is off: it needs a cluster to keep the CA")
		return nil
	}
	if s.Webhooks.Configuration != "" {
		client, err := registrationclient.NewForConfig(s.cluster)
		if err != nil {
			return err
		}
		s.controllers = append(s.controllers, webhook.NewTrust(webhook.TrustConfig{
			Client: client, Name: s.Webhooks.Configuration, Roots: s.roots, Logger: s.log, Registerer: s.metrics,
		}))
	}
	handler := webhook.NewHandler(webhook.Config{
		Injection: injection, Kinds: s.kinds(), Preview: s.mesh.Preview, Logger: s.log, Registerer: s.metrics,
		ProxyConfig: s.followProxyConfig(), MeshDefaults: s.meshDefaults(),
	})
	return s.serveHTTP("httpsAddr", s.HTTPSAddr, handler, &tls.Config{GetCertificate: s.serving.Get, MinVersion: tls.VersionTLS12})
}
