package cli

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/registry/files"
)

// How often the dashboard looks at its files, and lists the cluster that they are laid over.
const (
	rereadInterval = time.Second
	relistInterval = 30 * time.Second
)

// A rereader works a mesh out again whenever its files have changed.
type rereader struct {
	flags   *inspectorFlags
	current atomic.Pointer[inspect.Local]

	// For run alone.
	loader     *files.Loader
	config     *meshconfig.Config
	configTime time.Time // when its file was written
	good       inspect.Local
	builtAt    time.Time
	outdated   bool
}

func newRereader(cmd *cobra.Command, flags *inspectorFlags) (*rereader, error) {
	loader, err := flags.offline.loader(cmd)
	if err != nil {
		return nil, err
	}
	r := &rereader{flags: flags, loader: loader}
	if err := r.refresh(cmd.Context()); err != nil {
		return nil, err
	}
	r.publish(nil)
	return r, nil
}

func (r *rereader) inspector() inspect.Inspector { return r.current.Load() }

func (r *rereader) run(ctx context.Context) {
	rereads, sweeps := time.Tick(rereadInterval), time.Tick(relistInterval)
	for {
		select {
		case <-rereads:
			r.publish(r.refresh(ctx))
		case <-sweeps:
			r.good.Mesh.Sweep()
			r.good.Deployment.Mesh.Sweep()
		case <-ctx.Done():
			return
		}
	}
}

func (r *rereader) refresh(ctx context.Context) error {
	changed, err := r.loader.Refresh()
	if r.outdated = r.outdated || changed; err != nil {
		return err
	}
	var written time.Time
	if info, err := os.Stat(r.flags.offline.meshConfig); err == nil && info.Mode().IsRegular() {
		written = info.ModTime()
	}
	if r.config == nil || !written.Equal(r.configTime) {
		config, err := r.flags.readMeshConfig()
		if err != nil {
			return err
		}
		r.config, r.configTime, r.outdated = config, written, true
	}
	if !r.outdated && (!r.flags.readsCluster() || time.Since(r.builtAt) < relistInterval) {
		return nil
	}
	built, err := r.flags.build(ctx, r.config, r.loader.Records())
	if err == nil {
		r.good, r.builtAt, r.outdated = built, time.Now(), false
	}
	return err
}

// publish keeps the last good mesh if there is an error, and shows that as its fault.
func (r *rereader) publish(err error) {
	local, replica := r.good, r.good.Describe()
	if err != nil {
		replica.Faults = []string{fmt.Sprintf("this is the mesh as it was read at %s, since it cannot be read again: %v", r.builtAt.Format(time.TimeOnly), err)}
	}
	local.Describe = func() inspect.Replica { return replica }
	r.current.Store(&local)
}
