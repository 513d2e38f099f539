package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"time"

	"github.com/spf13/cobra"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/internal/feed"
	"github.com/fairway-mesh/fairway/internal/kinds"
	"github.com/fairway-mesh/fairway/internal/kubeclient"
	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/internal/release"
	"github.com/fairway-mesh/fairway/pilot/internal/config/revisioned"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/inspect/deploy"
	"github.com/fairway-mesh/fairway/pilot/internal/mesh"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/revision"
	"github.com/fairway-mesh/fairway/pilot/internal/secretsource"
	"github.com/fairway-mesh/fairway/registry"
	"github.com/fairway-mesh/fairway/registry/files"
	"github.com/fairway-mesh/fairway/registry/kube"
)

// offlineFlags describe a mesh that the command works out for itself, with no control plane.
type offlineFlags struct {
	paths              []string
	meshConfig, domain string
	limits             meshconfig.Limits
	workloads          []kinds.Kind // those that are read too, by a command that follows requests to their pods
}

func (f *offlineFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.paths, "filename", "f", nil,
		"file or folder of manifests to read, or - for standard input; may be repeated; with --kubeconfig or --context, as if applied to that cluster")
	flags.StringVar(&f.meshConfig, "meshConfig", "", "mesh config file to assume, where no control plane is asked")
	flags.StringVar(&f.domain, "domain", "cluster.local", "DNS domain to assume, where no control plane is asked")
	f.limits.Register(flags)
}

const offlineCluster = "Kubernetes"

// standardInput stands for it after -f, and stdinName in messages.
const standardInput, stdinName = "-", "stdin"

func readStandardInput(cmd *cobra.Command) ([]byte, error) {
	return io.ReadAll(io.LimitReader(cmd.InOrStdin(), manifest.MaxSize+1))
}

// loader returns that of the files, once it has read them.
func (f *offlineFlags) loader(cmd *cobra.Command) (*files.Loader, error) {
	if namespace := cmd.Flag("namespace"); namespace.Changed && len(f.paths) > 0 {
		cmd.PrintErrf("%s is taken for the control plane's namespace; objects that name none are in default\n", namespace.Value)
	}
	loader := files.NewLoader(files.Options{Domain: f.domain, Kinds: slices.Concat(revisioned.Deferred(mesh.Kinds(f.domain)), f.workloads)})
	for _, path := range f.paths {
		var err error
		switch path {
		case "":
			err = exitError{exitUsage, errors.New("-f is empty: name a file or a folder, or - for standard input")}
		case standardInput:
			var content []byte
			content, err = readStandardInput(cmd)
			loader.AddContent(stdinName, content)
		default:
			err = loader.Add(path)
		}
		if err != nil {
			return nil, err
		}
	}
	_, err := loader.Refresh()
	return loader, err
}

// load reads the files, the cluster if there are none, or both if the cluster is named too.
func (f *inspectorFlags) load(cmd *cobra.Command) (inspect.Inspector, error) {
	loader, err := f.offline.loader(cmd)
	if err != nil {
		return nil, err
	}
	config, err := f.readMeshConfig()
	if err != nil {
		return nil, err
	}
	return f.build(cmd.Context(), config, loader.Records())
}

func (f *inspectorFlags) readMeshConfig() (*meshconfig.Config, error) {
	defaults := meshconfig.Default(f.namespace, f.offline.domain).WithLimits(f.offline.limits)
	watcher, err := meshconfig.NewWatcher(f.offline.meshConfig, defaults, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return watcher.Current(), nil
}

func (f *inspectorFlags) readsCluster() bool {
	return len(f.offline.paths) == 0 || f.kubeconfig != "" || f.context != ""
}

// build works out the mesh of some files' records, laid over the cluster's if that is to be read.
func (f *inspectorFlags) build(ctx context.Context, config *meshconfig.Config, written []registry.Record) (local inspect.Local, err error) {
	var stored []registry.Record
	if f.readsCluster() {
		if stored, err = f.listCluster(ctx, kube.Options{Kinds: revisioned.Deferred(mesh.Kinds(f.offline.domain))}); err != nil {
			return local, err
		}
	}
	installed, err := f.installed(ctx)
	if err != nil {
		return local, err
	}
	if installed != nil {
		stored = append(stored, installed.Record())
	}
	self := installed.Choose(f.revision)
	records := applied(stored, written)
	local, err = f.buildFrom(ctx, config, self, revisioned.Resolve(records, self))
	if local.Deployment != nil {
		local.Deployment.Everywhere = append(local.Deployment.Everywhere, deploy.LeftToOthers(records, self)...)
	}
	return local, err
}

func (f *inspectorFlags) buildFrom(ctx context.Context, config *meshconfig.Config, self revision.Identity, records []registry.Record) (local inspect.Local, err error) {
	domain, fromCluster := f.offline.domain, f.readsCluster()
	m := mesh.New(config, mesh.Options{LocalCluster: offlineCluster, Domain: domain, Revision: self, FetchesCredentials: fromCluster})
	m.Apply(feed.Batch{Records: records, Ready: true})
	if fromCluster {
		if err := f.readCredentials(ctx, m); err != nil {
			return local, err
		}
	}
	deployment, err := f.deploy(ctx, m, config, self, records)
	return inspect.Local{Mesh: m, Deployment: deployment, Describe: func() inspect.Replica {
		return inspect.Replica{Name: "offline", Version: release.Version, Ready: true, Sources: []feed.SourceStatus{}}
	}}, err
}

// readCredentials gives a mesh the Secrets and ConfigMaps that it refers to. One can lead to another.
func (f *inspectorFlags) readCredentials(ctx context.Context, m *mesh.Mesh) error {
	config, err := f.cluster()
	if err != nil {
		return err
	}
	core, err := coreclient.NewForConfig(config)
	if err != nil {
		return err
	}
	for demand := m.Demand(); demand.Pending; demand = m.Demand() {
		records, err := secretsource.ReadOnce(ctx, core, demand.Credentials)
		if err != nil {
			return err
		}
		m.Apply(feed.Batch{Records: records, Ready: true})
	}
	return nil
}

// applied returns a cluster's records once some files have replaced those of the same names.
func applied(stored, written []registry.Record) []registry.Record {
	replaced := map[registry.Ref]bool{}
	for _, record := range written {
		record.Ref.Source = offlineCluster
		replaced[record.Ref] = true
	}
	for _, record := range stored {
		if !replaced[record.Ref] {
			written = append(written, record)
		}
	}
	return written
}

// requireCluster is cluster for a command that cannot do without one.
func (f *inspectorFlags) requireCluster() (*rest.Config, error) {
	config, err := f.cluster()
	if err != nil {
		return nil, err
	}
	if config == nil {
		return nil, exitError{exitUsage, errors.New("there is no kubeconfig: name one with --kubeconfig, or files with -f")}
	}
	kubeclient.RouteLogs(slog.New(slog.DiscardHandler))
	return config, nil
}

// listCluster fills in the options' connection, cluster and domain.
func (f *inspectorFlags) listCluster(ctx context.Context, options kube.Options) (records []registry.Record, err error) {
	if options.Config, err = f.requireCluster(); err != nil {
		return nil, err
	}
	options.ClusterID, options.Domain = offlineCluster, f.offline.domain
	return listOnce(ctx, options)
}

// listOnce returns a cluster's first listing. Unlike a control plane, it gives up on an error.
func listOnce(ctx context.Context, options kube.Options) ([]registry.Record, error) {
	source, err := kube.New(options)
	if err != nil {
		return nil, err
	}
	records := feed.New(feed.Options{})
	records.Add(source, feed.Policy{})
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ended := make(chan error, 1)
	go func() { ended <- records.Run(ctx) }()

	var all []registry.Record
	for look := time.Tick(time.Second); ; {
		select {
		case <-records.Changed():
			batch := records.Take()
			if all = append(all, batch.Records...); batch.Ready {
				return all, nil
			}
		case <-look:
			if status := records.Status()[0]; status.State == feed.Degraded {
				return nil, fmt.Errorf("reading the cluster: %s", status.Error)
			}
		case err := <-ended:
			return nil, errors.Join(err, ctx.Err())
		}
	}
}
