package node

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/rest"

	"github.com/fairway-mesh/fairway/cni/internal/cluster"
	"github.com/fairway-mesh/fairway/cni/internal/install"
	"github.com/fairway-mesh/fairway/cni/internal/netconf"
)

// Such an agent has its own token refused, and has issued none for the plugin yet.
func TestAgentDeletedByForceWhileStartingDoesNotUninstall(t *testing.T) {
	api := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer from-an-earlier-agent" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "apps/v1", "kind": "DaemonSet"}`)
	}))
	defer api.Close()

	a := &agent{
		settings: settings{confDir: t.TempDir()}, log: slog.New(slog.DiscardHandler),
		installation: &cluster.Installation{Config: &rest.Config{Host: api.URL, BearerToken: "revoked"}, Namespace: "system"},
	}
	a.installer = install.New(a.installOptions(), a.log, prometheus.NewRegistry())
	if err := a.installer.SetCredentials(netconf.Credentials{Token: "from-an-earlier-agent"}); err != nil {
		t.Fatal(err)
	}
	if err := a.leaveIfRemoved(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(a.installOptions().Entry.Credentials); err != nil {
		t.Errorf("it uninstalled: %v", err)
	}
}
