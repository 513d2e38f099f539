package discovery

import (
	"net/http"
	"net/http/pprof"
	"net/netip"
)

// profiles serves Go's profiles under /debug/pprof/. Taking one costs, so only loopback may ask,
// as `kubectl port-forward` does.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if caller, err := netip.ParseAddrPort(r.RemoteAddr); err != nil || !caller.Addr().IsLoopback() {
			http.Error(w, "profiles are served only on loopback", http.StatusForbidden)
			return
		}
		mux.ServeHTTP(w, r)
	})
}
