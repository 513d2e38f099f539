package cli

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/internal/manifest"
	"github.com/fairway-mesh/fairway/pilot/internal/controller"
	"github.com/fairway-mesh/fairway/pilot/internal/inject"
)

func injectCommand() *cobra.Command {
	var (
		f               inject.Flags
		file, namespace string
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
			var content []byte
			switch file {
			case "":
				return exitError{exitUsage, errors.New("name a manifest with -f, or use -f - for standard input")}
			case "-":
				file = "stdin"
				content, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), manifest.MaxSize+1))
			default:
				content, err = manifest.ReadFile(file)
			}
			if err != nil {
				return err
			}
			injected, warnings, err := settings.File(file, content)
			if err != nil {
				return err
			}
			for _, warning := range warnings {
				cmd.PrintErrln("warning:", warning)
			}
			_, err = cmd.OutOrStdout().Write(injected)
			return err
		},
	}
	flags := cmd.Flags()
	f.Register(flags)
	flags.StringVarP(&file, "filename", "f", "", "the manifest, or - for standard input")
	flags.StringVar(&namespace, "fairwayNamespace", "istio-system", "the control plane's namespace")
	flags.StringVar(&f.Settings.Domain, "domain", "cluster.local", "DNS domain of the cluster")
	flags.StringVar(&f.Settings.Cluster, "clusterID", "", "the pods' cluster, if not the control plane's own")
	flags.StringVar(&f.Settings.RootConfigMap, "rootCertConfigMap", controller.DefaultConfigMap, "the ConfigMap with the mesh's roots")
	return cmd
}
