package discovery

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestProfilesAreOnlyForLoopback(t *testing.T) {
	for caller, want := range map[string]int{
		"127.0.0.1:1": http.StatusOK, "[::1]:1": http.StatusOK, "192.0.2.1:1": http.StatusForbidden, "": http.StatusForbidden,
	} {
		request, response := httptest.NewRequest(http.MethodGet, "/debug/pprof/heap", nil), httptest.NewRecorder()
		request.RemoteAddr = caller
		if profiles().ServeHTTP(response, request); response.Code != want {
			t.Errorf("from %q: status %d, want %d", caller, response.Code, want)
		}
	}
}
