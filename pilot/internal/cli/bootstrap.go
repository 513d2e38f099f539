package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

type bootstrapFlags struct {
	node      nodeFlags
	envoy     envoyFlags
	xds       string
	sdsSocket string
	certDir   string
}

func bootstrapCommand() *cobra.Command {
	f := bootstrapFlags{node: nodeFlags{
		name: "client", namespace: "default", ips: []string{"127.0.0.1"}, interception: string(proxy.None),
	}}
	cmd := &cobra.Command{
		Use:   "bootstrap [envoy|grpc]",
		Short: "Print a bootstrap file that attaches Envoy or a gRPC application to Fairway",
		Long: `Print a bootstrap file that attaches Envoy (the default) or a gRPC application to Fairway's
plaintext xDS port. An empty --adminAddr turns Envoy's admin interface off.
For an authenticated connection and mutual TLS, use 'fairway agent'.`,
		Example: `  fairway bootstrap envoy --namespace shop > envoy.json && envoy -c envoy.json
  fairway bootstrap grpc --namespace shop > xds.json && GRPC_XDS_BOOTSTRAP=xds.json ./app`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client := "envoy"
			if len(args) > 0 {
				client = args[0]
			}
			document, err := f.document(client)
			if err != nil {
				return exitError{exitUsage, err}
			}
			_, err = cmd.OutOrStdout().Write(document)
			return err
		},
	}
	flags := cmd.Flags()
	f.node.register(flags)
	f.envoy.register(flags)
	flags.StringVar(&f.xds, "xds", "127.0.0.1:15010", "plaintext xDS server, as host:port or unix:///path")
	flags.StringVar(&f.sdsSocket, "sdsSocket", "", "Unix socket on which something serves Envoy's certificates; without one it uses no mutual TLS")
	flags.StringVar(&f.certDir, "certDir", "", "folder with gRPC's cert-chain.pem, key.pem and root-cert.pem; without one it uses no mutual TLS")
	return cmd
}

func (f *bootstrapFlags) document(client string) ([]byte, error) {
	node, err := f.node.node()
	if err != nil {
		return nil, err
	}
	server, err := bootstrap.ParseServer(f.xds)
	if err != nil {
		return nil, fmt.Errorf("--xds %w", err)
	}
	switch client {
	case "grpc":
		if f.node.router {
			return nil, errors.New("--router is for Envoy only")
		}
		return bootstrap.GRPC{Node: node, XDS: server, CertDir: f.certDir}.JSON()
	case "envoy":
		envoy := bootstrap.Envoy{Node: node, XDS: server, SDSSocket: f.sdsSocket, MaxHeap: f.envoy.maxHeap}
		if envoy.Admin, envoy.StateOfTheWorld, err = f.envoy.parse(); err != nil {
			return nil, err
		}
		return envoy.JSON()
	}
	return nil, fmt.Errorf("unknown client %q: use envoy or grpc", client)
}
