package cli

import (
	"bytes"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/config/proxyconfig"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
	"github.com/fairway-mesh/fairway/pilot/internal/meshconfig"
)

func injectCommand() *cobra.Command {
	var (
		f         inject.Flags
		paths     []string
		namespace string
		meshFile  string
	)
	cmd := &cobra.Command{
		Use:   "inject -f FILE",
		Short: "Add the sidecar to the pods of a manifest",
		Long: `Print a manifest with the sidecar added to each pod and pod template, as the webhook would add
it. Other objects, pods labelled sidecar.istio.io/inject=false and pods that have a sidecar pass
through. It needs no cluster.`,
		Example: `  fairway inject -f app.yaml | kubectl apply -f -`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			settings, err := f.Parse(namespace)
			if err != nil {
				return exitError{exitUsage, err}
			}
			config, err := meshconfig.NewWatcher(meshFile, meshconfig.Default(namespace, settings.Domain), nil)
			if err != nil {
				return err
			}
			settings = settings.For(proxyconfig.Catalog{Config: config.Current()}, "", nil)
			if len(paths) == 0 || slices.Contains(paths, "") {
				return exitError{exitUsage, errors.New("name a manifest with -f, or use -f - for standard input")}
			}
			var manifests [][]byte
			for _, path := range paths {
				injected, err := injectFile(cmd, settings, path)
				if err != nil {
					return err
				}
				manifests = append(manifests, injected)
			}
			_, err = cmd.OutOrStdout().Write(bytes.Join(manifests, []byte("---\n")))
			return err
		},
	}
	flags := cmd.Flags()
	f.Register(flags)
	flags.StringArrayVarP(&paths, "filename", "f", nil, "the manifest, or - for standard input; may be repeated")
	flags.StringVar(&meshFile, "meshConfig", "", "the mesh config file, whose defaultConfig the proxies get")
	flags.StringVar(&namespace, "fairwayNamespace", "istio-system", "the control plane's namespace")
	flags.StringVar(&f.Settings.Revision, "revision", "", "its revision, if it has one")
	flags.StringVar(&f.Settings.Domain, "domain", "cluster.local", "DNS domain of the cluster")
	flags.StringVar(&f.Settings.Cluster, "clusterID", "", "the pods' cluster, if not the control plane's own")
	flags.StringVar(&f.Settings.RootConfigMap, "rootCertConfigMap", controller.DefaultConfigMap, "the ConfigMap with the mesh's roots")
	return cmd
}

func injectFile(cmd *cobra.Command, settings inject.Settings, path string) (injected []byte, err error) {
	var content []byte
	if path == standardInput {
		path = stdinName
		content, err = readStandardInput(cmd)
	} else {
		content, err = manifest.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	injected, warnings, err := settings.File(path, content)
	for _, warning := range warnings {
		cmd.PrintErrln("warning:", warning)
	}
	return injected, err
}
