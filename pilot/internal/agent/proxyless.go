package agent

import (
	"context"
	"errors"
	"fmt"

	"github.com/fairway-mesh/fairway/pilot/internal/agent/identity"
	"github.com/fairway-mesh/fairway/pilot/internal/bootstrap"
)

// serveProxyless keeps a gRPC application's files current until ctx ends. The bootstrap comes last,
// so an application that finds it also finds its certificate.
func (a *agent) serveProxyless(ctx context.Context) error {
	document, err := bootstrap.GRPC{Node: a.Node, XDS: bootstrap.Server{Socket: a.folder.path(xdsSocket)}, CertDir: a.folder.dir}.JSON()
	if err != nil {
		return err
	}
	for a.certs.Await(ctx) {
		material, changed := a.certs.Current()
		if err := a.writeCertificate(material); err != nil {
			return fmt.Errorf("write the certificate: %w", err)
		}
		if !a.started.Load() {
			if err := a.folder.write(GRPCBootstrap, document); err != nil {
				return fmt.Errorf("write the bootstrap: %w", err)
			}
			a.started.Store(true)
			a.Log.Info("wrote the gRPC bootstrap", "file", a.folder.path(GRPCBootstrap))
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
	return nil
}

// writeCertificate cannot replace key and chain together. gRPC keeps the pair it has if it reads
// two that do not match.
func (a *agent) writeCertificate(material identity.Material) error {
	return errors.Join(
		a.folder.write(bootstrap.RootsFile, material.Roots),
		a.folder.write(bootstrap.KeyFile, material.Key),
		a.folder.write(bootstrap.ChainFile, material.Chain),
	)
}
