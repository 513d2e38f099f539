package bootstrap

import (
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// The files in a certificate folder, under Istio's names.
const (
	ChainFile = "cert-chain.pem"
	KeyFile   = "key.pem"
	RootsFile = "root-cert.pem"
)

// certificateRefresh is how often gRPC rereads the files. It must be well under half the life of
// the shortest certificate in use; an unchanged file costs one read.
const certificateRefresh = "5s"

// GRPC describes the bootstrap of a proxyless gRPC client or server.
type GRPC struct {
	Node    proxy.Node
	XDS     Server
	CertDir string // holds the workload's certificate files; empty if it has none
}

type grpcDocument struct {
	Servers          []grpcServer                   `json:"xds_servers"`
	Node             json.RawMessage                `json:"node"`
	Providers        map[string]certificateProvider `json:"certificate_providers,omitempty"`
	ListenerTemplate string                         `json:"server_listener_resource_name_template"`
}

type grpcServer struct {
	URI         string              `json:"server_uri"`
	Credentials []channelCredential `json:"channel_creds"`
	Features    []string            `json:"server_features"`
}

type channelCredential struct {
	Type string `json:"type"`
}

type certificateProvider struct {
	Plugin string       `json:"plugin_name"`
	Files  watchedFiles `json:"config"`
}

type watchedFiles struct {
	Chain   string `json:"certificate_file"`
	Key     string `json:"private_key_file"`
	Roots   string `json:"ca_certificate_file"`
	Refresh string `json:"refresh_interval"`
}

// JSON returns the file for GRPC_XDS_BOOTSTRAP to name.
func (g GRPC) JSON() ([]byte, error) {
	g.Node.Kind = proxy.Proxyless
	g.Node.NoSDS = g.CertDir == ""
	node, err := protoJSON(g.Node.Proto())
	if err != nil {
		return nil, fmt.Errorf("encode node: %w", err)
	}
	document := grpcDocument{
		Servers: []grpcServer{{
			URI:         g.XDS.String(),
			Credentials: []channelCredential{{Type: "insecure"}},
			Features:    []string{"xds_v3"},
		}},
		Node:             node,
		ListenerTemplate: "xds.istio.io/grpc/lds/inbound/%s",
	}
	if g.CertDir != "" {
		document.Providers = map[string]certificateProvider{"default": {
			Plugin: "file_watcher",
			Files: watchedFiles{
				Chain:   filepath.Join(g.CertDir, ChainFile),
				Key:     filepath.Join(g.CertDir, KeyFile),
				Roots:   filepath.Join(g.CertDir, RootsFile),
				Refresh: certificateRefresh,
			},
		}}
	}
	return indent(document)
}
