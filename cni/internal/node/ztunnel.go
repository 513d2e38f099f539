package node

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/fairway-mesh/fairway/cni/internal/install"
	"github.com/fairway-mesh/fairway/cni/internal/member"
	"github.com/fairway-mesh/fairway/cni/internal/rootsock"
	"github.com/fairway-mesh/fairway/internal/filewatch"
)

var errIstioAmbient = errors.New("istio-cni is in the CNI chain with ambient mode on, and keeps this node's ambient pods")

// currentScope is the flags' scope, less what istio-cni captures just now.
func (a *agent) currentScope() member.Scope {
	scope := a.scope
	scope.IstioCNI = install.FindIstioCNI(a.confDir)
	return scope
}

// otherAgent reports whether another node agent is ztunnel's on this node.
func (a *agent) otherAgent() bool {
	return install.FindIstioCNI(a.confDir) == member.IstioCNIAmbient || !a.ownsSocket() && rootsock.InUse(a.ztunnelSocket)
}

func (a *agent) ownsSocket() bool {
	ours := a.socket.Load()
	current, err := os.Stat(a.ztunnelSocket)
	return ours != nil && err == nil && os.SameFile(*ours, current)
}

// serveZtunnels listens on ztunnel's socket whenever no other agent does, until ctx ends. istio-cni replaces
// the socket without asking when it starts, and deletes it when it stops.
func (a *agent) serveZtunnels(ctx context.Context) {
	var (
		serving  sync.WaitGroup
		listener *net.UnixListener
		reported string
	)
	defer serving.Wait()
	sessions, hangUp := context.WithCancel(ctx)
	defer func() { hangUp() }()
	listen := func() (err error) {
		switch {
		case a.currentScope().IstioCNI == member.IstioCNIAmbient:
			// A ztunnel that connected here before istio-cni came has to go there, or it would be given no more pods.
			hangUp()
			sessions, hangUp = context.WithCancel(ctx)
			return errIstioAmbient
		case rootsock.InUse(a.ztunnelSocket):
			return rootsock.ErrInUse
		case reported != "":
			// A ztunnel stops serving every pod that its first snapshot lacks.
			a.enroller.ReconcileAll(ctx)
		}
		if listener, err = rootsock.Listen("unixpacket", a.ztunnelSocket); err != nil {
			return err
		}
		accepting, lasting := listener, sessions
		serving.Go(func() { a.ztunnel.Serve(lasting, accepting) })
		info, err := os.Stat(a.ztunnelSocket)
		if err == nil {
			a.socket.Store(&info)
		}
		return err
	}
	filewatch.Run(ctx, a.log, func() filewatch.Interest {
		if !a.ownsSocket() {
			if listener != nil {
				a.socket.Store(nil)
				_ = listener.Close() // its ztunnels stay connected
				listener = nil
			}
			if err := listen(); err == nil {
				reported = ""
				a.log.Info("listening for ztunnel", "socket", a.ztunnelSocket)
			} else if err.Error() != reported {
				reported = err.Error()
				a.log.Warn("not listening for ztunnel yet", "socket", a.ztunnelSocket, "reason", err)
			}
		}
		return filewatch.Interest{Folders: []string{a.confDir, filepath.Dir(a.ztunnelSocket)}}
	})
}
