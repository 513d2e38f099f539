package discovery

import (
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"

	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/gatewayapi/status"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/controller/gateway"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
)

// addGatewayController has the leader run the Gateway API's gateways and write that API's status.
func (s *server) addGatewayController() error {
	if s.cluster == nil {
		return nil
	}
	config := gateway.Config{Kinds: s.kinds(), Follow: s.followGateways, Logger: s.log, Registerer: s.metrics}
	var err error
	if config.Client, err = dynamic.NewForConfig(s.cluster); err != nil {
		return err
	}
	if config.Metadata, err = metadata.NewForConfig(s.cluster); err != nil {
		return err
	}
	if config.Proxy, err = s.injection(); err != nil {
		return err
	}
	s.controllers = append(s.controllers, gateway.New(config))
	return nil
}

func (s *server) followGateways(changed func(gateway.Wanted)) (stop func()) {
	return mesh.Follow(s.mesh, func(c *incr.Ctx, state *mesh.State) gateway.Wanted {
		return gateway.Wanted{
			Objects: status.Desired(c, state.Store), ServesIstio: !state.Gateways.IstiodRuns(c),
			ProxyConfig: proxyconfig.CatalogOf(c, state.Store), Owners: state.Owners(c),
		}
	}, changed)
}
