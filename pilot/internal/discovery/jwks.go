package discovery

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/incr"
	"github.com/fairway-mesh/fairway/pilot/internal/config/requestauthn"
	"github.com/fairway-mesh/fairway/pilot/internal/jwks"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
)

// JWKSOptions say how the keys of RequestAuthentications are fetched.
type JWKSOptions struct {
	Allow, Deny     []string
	RefreshInterval time.Duration
}

func (o *JWKSOptions) register(flags *pflag.FlagSet) {
	flags.StringSliceVar(&o.Allow, "jwksAllow", nil, "hostnames, wildcards and IP ranges that token keys may be fetched from, besides public addresses")
	flags.StringSliceVar(&o.Deny, "jwksDeny", nil, "public IP ranges to treat as private when fetching token keys, such as the cluster's own")
	flags.DurationVar(&o.RefreshInterval, "jwksRefreshInterval", 5*time.Minute, "how often token keys are fetched again")
}

func (o *JWKSOptions) config() (config jwks.Config, err error) {
	for _, entry := range o.Allow {
		if err := config.Guard.Allow(entry); err != nil {
			return config, fmt.Errorf("--jwksAllow: %w", err)
		}
	}
	for _, entry := range o.Deny {
		if err := config.Guard.Deny(entry); err != nil {
			return config, fmt.Errorf("--jwksDeny: %w", err)
		}
	}
	if config.Refresh = o.RefreshInterval; config.Refresh <= 0 {
		return config, fmt.Errorf("--jwksRefreshInterval %v must be positive", o.RefreshInterval)
	}
	return config, nil
}

// firstKeysWait is how long /ready waits for the first fetches, so that proxies which move to a new
// replica do not refuse good tokens. xDS does not wait.
const firstKeysWait = 5 * time.Second

// addKeySource fetches the keys that RequestAuthentications refer to.
func (s *server) addKeySource() error {
	config, err := s.JWKS.config()
	if err != nil {
		return err
	}
	if err := s.checkSourceName(jwks.SourceName); err != nil {
		return err
	}
	config.Logger, config.Registerer = s.log, s.metrics
	source, fetched := jwks.NewSource(config), make(chan struct{})
	s.feed.Add(source, feed.Policy{})
	s.gates = append(s.gates, fetched)
	s.tasks = append(s.tasks, func(ctx context.Context) error {
		if !await(ctx, s.mesh.Ready()) {
			return nil
		}
		demand := func(c *incr.Ctx, state *mesh.State) jwks.Demand { return requestauthn.Demand(c, state.Store) }
		defer mesh.Follow(s.mesh, demand, source.Want)()
		// What is still missing then is reported on its policy when the fetch ends.
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, firstKeysWait, true, func(context.Context) (done bool, _ error) {
			s.mesh.Read(func(c *incr.Ctx, state *mesh.State) { done = !jwks.Pending(c, state.Store, demand(c, state)) })
			return done, nil
		})
		close(fetched)
		<-ctx.Done()
		return nil
	})
	return nil
}
