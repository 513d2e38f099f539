package node

import (
	"context"
	"errors"
	"time"

	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

const (
	apiTimeout = 10 * time.Second
	retryPause = 5 * time.Second
)

// renewCredentials gives the plugin new ones, and returns when to do so again.
func (a *agent) renewCredentials(ctx context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	credentials, expires, err := a.installation.IssueCredentials(ctx)
	if err == nil {
		err = a.installer.SetCredentials(credentials)
	}
	if err != nil {
		a.log.Warn("cannot renew the plugin's credentials: without them no pod starts while the agent is down", "error", err)
		return retryPause
	}
	// The API server may grant less than was asked for.
	return max(retryPause, min(time.Hour, time.Until(expires)/2))
}

// liftStartupTaint waits until new pods cannot miss the plugin.
func (a *agent) liftStartupTaint(ctx context.Context) {
	for pause := time.Duration(0); sleep(ctx, pause); {
		if pause = 100 * time.Millisecond; a.installer.Ready() != nil {
			continue
		}
		attempt, cancel := context.WithTimeout(ctx, apiTimeout)
		err := a.installation.LiftStartupTaint(attempt, a.nodeName)
		cancel()
		if err == nil {
			return
		}
		a.log.Warn("cannot lift the node's start-up taint yet", "error", err)
		pause = retryPause
	}
}

// leaveIfRemoved runs when the agent is told to stop. In doubt the plugin stays: without it, mesh
// pods would start uncaptured until the next agent is up.
func (a *agent) leaveIfRemoved(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	// From the file, as this agent may not have issued any yet. With none, its own token decides.
	plugin, _ := netconf.ReadCredentials(a.installOptions().Entry.Credentials)
	switch removed, err := a.installation.Removed(ctx, plugin.Token); {
	case err != nil:
		a.log.Warn("stopping, and leaving the plugin in the chain: cannot tell whether Fairway is being uninstalled", "error", err)
	case !removed:
		a.log.Info("stopping, and leaving the plugin in the chain")
	default:
		a.log.Info("Fairway is being uninstalled: taking the plugin out of the chain")
		return errors.Join(a.installer.Uninstall(), a.probes.Uninstall())
	}
	return nil
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
