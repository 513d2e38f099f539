package discovery

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/fairway-mesh/fairway/registry/consul"
)

// ConsulOptions configure the Consul source, which an empty Address turns off.
type ConsulOptions struct {
	consul.Options
	Wait time.Duration
}

func (o *ConsulOptions) register(flags *pflag.FlagSet) {
	flags.StringVar(&o.Address, "consulAddr", "", "URL of a Consul agent whose catalog to serve")
	flags.StringVar(&o.Datacenter, "consulDatacenter", "", "Consul datacenter to read (default: the agent's)")
	flags.StringVar(&o.Suffix, "consulSuffix", consul.DefaultSuffix, "what follows a Consul service's name in its hostname")
	flags.StringVar(&o.TokenFile, "consulTokenFile", "", "file with Consul's ACL token (default: $CONSUL_HTTP_TOKEN_FILE, or the token in $CONSUL_HTTP_TOKEN)")
	flags.StringVar(&o.TLS.CAFile, "consulCAFile", "", "roots that verify the Consul agent (default: the system's)")
	flags.StringVar(&o.TLS.CertFile, "consulCertFile", "", "client certificate for the Consul agent")
	flags.StringVar(&o.TLS.KeyFile, "consulKeyFile", "", "key of that certificate")
	flags.StringVar(&o.TLS.ServerName, "consulServerName", "", "name in the Consul agent's certificate (default: the host of --consulAddr)")
	flags.DurationVar(&o.Wait, "consulWait", optionalSourceWait, "how long readiness waits for Consul's catalog")
}

func (s *server) addConsul() error {
	options := s.Consul.Options
	switch {
	case options.Address == "" && (options.TokenFile != "" || options.Datacenter != "" || options.TLS != consul.TLS{}):
		return errors.New("the other Consul flags need --consulAddr")
	case options.Address == "":
		return nil
	case s.Consul.Wait <= 0:
		return fmt.Errorf("--consulWait %v must be positive", s.Consul.Wait)
	}
	options.Namespace = s.Namespace
	source, err := consul.New(options)
	if err != nil {
		return fmt.Errorf("setting up Consul: %w", err)
	}
	return s.addRegistry(source, s.Consul.Wait)
}
