// Package debugapi carries an [inspect.Inspector] over HTTP.
//
// The server answers loopback only. A caller elsewhere comes in through Kubernetes' port forwarding,
// so it is Kubernetes that authenticates and authorizes it, by whatever its kubeconfig holds.
package debugapi

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/fairway-mesh/fairway/pilot/internal/inspect"
	"github.com/fairway-mesh/fairway/pilot/internal/proxy"
)

// Prefix starts the path of every route.
const Prefix = "/debug/fairway/"

// Handler serves an inspector's answers as JSON, to anyone. Wrap it in [LoopbackOnly].
func Handler(inspector inspect.Inspector) http.Handler {
	mux := http.NewServeMux()
	handle(mux, "explain", func(r *http.Request) (inspect.Explanation, error) {
		return inspector.Explain(r.Context(), inspect.Question{
			Name: r.FormValue("name"), From: r.FormValue("from"), Client: proxy.Kind(r.FormValue("client")),
			Method: r.FormValue("method"), Headers: r.URL.Query()["header"], Claims: r.FormValue("claims"), SourceIP: r.FormValue("sourceIP"),
		})
	})
	handle(mux, "hosts", func(r *http.Request) (inspect.HostList, error) {
		return inspector.Hosts(r.Context(), r.FormValue("search"))
	})
	handle(mux, "gateways", func(r *http.Request) ([]inspect.Gateway, error) { return inspector.Gateways(r.Context()) })
	handle(mux, "check", func(r *http.Request) (inspect.Findings, error) { return inspector.Check(r.Context()) })
	handle(mux, "status", func(r *http.Request) ([]inspect.Replica, error) { return inspector.Status(r.Context()) })
	handle(mux, "config", func(r *http.Request) ([]inspect.ProxyConfig, error) {
		return inspector.Config(r.Context(), r.FormValue("proxy"))
	})
	return mux
}

func handle[Answer any](mux *http.ServeMux, route string, answer func(*http.Request) (Answer, error)) {
	mux.HandleFunc("GET "+Prefix+route, func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		if err != nil {
			status := http.StatusServiceUnavailable
			if errors.Is(err, inspect.ErrBadQuestion) {
				status = http.StatusBadRequest
			}
			http.Error(w, err.Error(), status)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(value) // the caller has gone
	})
}

// LoopbackOnly refuses callers from elsewhere. It also refuses a request made to another name, by
// which a web page whose name resolves to loopback could read the answers through a browser.
func LoopbackOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !IsLoopback(r.RemoteAddr) || !IsLoopback(r.Host) {
			http.Error(w, "this answers loopback only: use the fairway command, or kubectl port-forward", http.StatusForbidden)
			return
		}
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether a host, with or without a port, is this machine's own.
func IsLoopback(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.Unmap().IsLoopback()
}
